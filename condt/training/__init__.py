"""One trainer for every method and domain."""
