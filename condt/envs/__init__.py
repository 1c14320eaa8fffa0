"""Environments, and simulators that reproduce the datasets. docs/simulators.md has the evidence."""
