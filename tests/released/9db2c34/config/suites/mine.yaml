extends: smoke
tasks: [few]
methods: [condt]
seeds: [0]
settings:
  model: {layers: 1, heads: 1, width: 8, context: 2, dropout: 0}
  contrast: {schedule: pretrain, pretrain_steps: 3, keep_loss: true, latent: 4, batch: 4}
  training: {steps: 6, warmup_steps: 2, embedding_rate_factor: 3, snapshots: 2, precision: fp32}
  evaluation: {episodes: 2, curve_episodes: 1, sweep: [1], sweep_episodes: 1, step_limit: 5}
