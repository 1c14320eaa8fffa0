"""Checks of users' classes, and what their baseline rules get and give."""
