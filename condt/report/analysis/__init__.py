"""From results to numbers and verdicts."""
