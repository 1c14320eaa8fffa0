"""Users' baselines: the contract of their classes, and the exchange with their rules."""
