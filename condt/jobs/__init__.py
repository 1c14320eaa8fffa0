"""Stages as processes: GPUs, status, progress and estimates."""
