"""Typed settings, and reading and layering the YAML that users write."""
