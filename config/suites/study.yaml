description: small models on collected data; its results are committed, and it needs no network
tasks:
  - hopper-collected
  - halfcheetah-collected
  - walker2d-collected
  - pen-collected
  - pong-collected
  - breakout-collected
methods: [dt, dt-rot, dt-prod, condt-no-prod, condt-rcrl, condt]
seeds: [0, 1, 2, 3, 4]

# The committed results of this suite and of d4rl-sample rest on these. See docs/study.md.
settings:
  model: {layers: 2, width: 64, context_length: 3, dropout: 0, time_std: 0.02}
  rotation: {buckets: 10}
  contrast: {latent: 64, batch_size: 32}
  training:
    steps: 1500
    lr: 2.0e-3  # for added methods; the listed ones have theirs below
    warmup_steps: 150
    final_rate_share: 0
    snapshots: 3
    precision: fp32
  evaluation: {episodes: 20, curve_episodes: 2, sweep: [0, 0.5, 1], sweep_episodes: 3}
overrides:
  gym:  # as in the paper, pre-training is as long as training
    contrast: {schedule: pretrain, pretrain_steps: 1500}
  pen:  # its episodes are short, and their returns vary far more
    evaluation: {episodes: 60, curve_episodes: 10, sweep_episodes: 10}
  atari:
    model:
      layers: 1
      context_length: 2
      activation: gelu
      return_scale: 10
      convolutions: [[16, 8, 4], [32, 4, 2]]
      pixels: centred
    # A fifth as long as training, as in the paper's Pong.
    contrast: {schedule: pretrain, pretrain_steps: 300, pretrain_lr: 6.0e-4}
    training: {batch_size: 32, grad_clip: 1.0, snapshots: 2}
    evaluation:
      episodes: 6
      curve_episodes: 1
      sweep_episodes: 2
      step_limit: 1500
      subtract: clipped
  # Chosen by study-rates.
  dt: {training.lr: 6.0e-3}
  dt-rot: {training.lr: 6.0e-3}
  dt-prod: {training.lr: 2.0e-3}
  condt-no-prod: {training.lr: 7.0e-4}
  condt-rcrl: {training.lr: 6.0e-3}
  condt: {training.lr: 6.0e-3}
  atari+dt: {training.lr: 6.0e-3}
  atari+dt-rot: {training.lr: 2.0e-3}
  atari+dt-prod: {training.lr: 6.0e-3}
  atari+condt-no-prod: {training.lr: 6.0e-3}
  atari+condt-rcrl: {training.lr: 2.0e-3}
  atari+condt: {training.lr: 2.0e-3}
