"""Baselines that a Snakemake rule trains: what they are given, and what they hand back."""
