"""Those numbers as tables and CSV files."""
