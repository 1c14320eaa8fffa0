"""Running a grid: stages as jobs, their locks and GPU slots, and their state."""
