"""The plan, each run's identity and paths, and the schema of its result."""
