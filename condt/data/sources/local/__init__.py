"""Readers of the files that a user provides. D4RL's downloads are read by the same code."""
