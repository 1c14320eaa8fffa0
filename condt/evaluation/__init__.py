"""What a trained model does: rollouts, target sweeps and the embedding probe."""
