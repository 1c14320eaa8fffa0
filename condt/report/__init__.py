"""Tables and figures, from result files alone. Imports no torch and no simulator."""
