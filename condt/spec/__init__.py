"""What is to be run and what came of it. Imports no torch and no simulator."""
