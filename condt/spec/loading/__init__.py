"""Reading suites, methods and tasks, and layering their settings."""
