"""Checks of users' classes, and the inputs and outputs of external baselines."""
