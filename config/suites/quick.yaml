description: small models on collected data; a first real run that needs no network
tasks: [hopper-collected, pen-collected, pong-collected]
methods: [dt, dt-rot, dt-prod, condt-no-prod, condt-rcrl, condt]
seeds: [0, 1, 2]

# Sized for two slow cores. All methods get the same settings, which were tried on dt alone.
settings:
  model: {layers: 2, width: 64, context_length: 3, dropout: 0, time_std: 0.02}
  rotation: {buckets: 10}
  contrast: {latent: 64, batch_size: 32}
  training:
    steps: 800
    lr: 2.0e-3
    warmup_steps: 80
    final_rate_share: 0
    snapshots: 2
    precision: fp32  # so that every machine does the same arithmetic
  evaluation: {episodes: 6, curve_episodes: 2, sweep: [0, 0.5, 1], sweep_episodes: 1}
overrides:
  pen:  # its episodes are short, and their returns vary far more
    evaluation: {episodes: 30, curve_episodes: 6, sweep_episodes: 4}
  atari:
    model:
      layers: 1
      context_length: 2
      activation: gelu
      return_scale: 10
      convolutions: [[16, 8, 4], [32, 4, 2]]
      pixels: centred  # with frames / 255, a model this small learns nothing in Pong
    contrast: {batch_size: 8}
    training: {steps: 1500, batch_size: 32, grad_clip: 1.0}
    evaluation:
      episodes: 4
      curve_episodes: 1
      sweep: [0, 1]
      step_limit: 1500
      subtract: clipped
