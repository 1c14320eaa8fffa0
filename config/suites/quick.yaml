description: small models on collected data; a first real run that needs no network
tasks: [hopper-collected, pen-collected, pong-collected]
methods: [dt, dt-rot, dt-prod, condt-no-prod, condt-rcrl, condt]
seeds: [0, 1, 2]
settings:
  model: {layers: 2, width: 64, context: 5, dropout: 0, time_deviation: 0.02}
  rotation: {buckets: 10}
  contrast: {latent: 64, batch: 32}
  training: {steps: 1500, rate: 2.0e-3, warmup_steps: 150, final_rate_share: 0, snapshots: 3}
  evaluation: {episodes: 10, curve_episodes: 2, sweep: [0, 0.5, 1], sweep_episodes: 2}
overrides:
  pen:  # its episodes are short, and their returns vary far more
    evaluation: {episodes: 40, curve_episodes: 8, sweep_episodes: 8}
  atari:
    model:
      layers: 1
      context: 2
      activation: gelu
      return_scale: 10
      convolutions: [[16, 8, 4], [32, 4, 2]]
      pixels: centred
    contrast: {batch: 8}
    training: {steps: 2000, batch: 32, clip: 1.0, snapshots: 2}
    evaluation:
      episodes: 3
      curve_episodes: 1
      sweep: [0, 1]
      sweep_episodes: 1
      step_limit: 1500
      subtract: clipped
