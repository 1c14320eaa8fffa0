# Audit: ConDT as the authors' code has it, where that departs from their paper.
label: ConDT (released)
conditioning: product
loss: ntxent
settings:
  model: {encoder: mlp}
  contrast: {positives: window, views: 3}
overrides:
  gym+pretrain:  # their warm-up never advances while pre-training, and the loss stays on
    contrast: {pretrain_rate: 6.0e-7, keep_loss: true, beta: 0.1}
    training: {embedding_rate_factor: 60}
  atari:
    contrast: {window: 15, views: 2}
  pong:
    contrast: {views: 3}
