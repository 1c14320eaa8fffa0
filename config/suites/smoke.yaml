description: a few steps of every method, to test the pipeline; its scores mean nothing
tasks: [hopper-tiny, pen-tiny, pong-tiny]
methods: [dt, dt-rot, dt-prod, condt-no-prod, condt-rcrl, condt]
seeds: [0]
settings:
  model: {layers: 1, width: 16, context_length: 3, convolutions: [[4, 8, 8]]}
  rotation: {buckets: 4}
  contrast: {latent: 8, batch_size: 4, buckets: 8, pretrain_steps: 4}
  training: {steps: 6, batch_size: 8, warmup_steps: 2, snapshots: 2}
  evaluation: {episodes: 2, curve_episodes: 1, sweep: [0, 1], sweep_episodes: 1, step_limit: 12}
overrides:
  gym:
    contrast: {schedule: pretrain}
