"""One model for every method: encoders, conditionings, the transformer and the losses."""
