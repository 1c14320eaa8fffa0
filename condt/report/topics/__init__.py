"""One module for each subject of the report: its numbers, its tables and its figures."""
