"""Those numbers as figures."""
