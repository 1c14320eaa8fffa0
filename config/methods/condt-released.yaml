# Audit: ConDT as the authors' code has it, where that departs from their paper.
label: ConDT (released)
conditioning: product
loss: ntxent
settings:
  model: {encoder: mlp}
  contrast: {positives: window, windows: episode, views: 3, keep_optimiser: true}
overrides:
  gym:
    contrast: {window: 20}
  gym+pretrain:  # their warm-up never advances while pre-training, and the loss stays on
    contrast: {pretrain_lr: 6.0e-7, keep_loss: true, beta: 0.1}
    training: {embedding_rate: 6.0e-3}
  adroit:
    contrast: {window: 5}
  atari:
    contrast: {window: 15, windows: fitted, views: 2}
    training: {windows: fitted}
    evaluation: {resize: linear}
  breakout:
    model: {return_scale: 100}
  pong:
    model: {return_scale: 50}
    contrast: {views: 3}
