description: small models on samples of about 1% of D4RL's Gym datasets, read from data_dir
extends: study
tasks:
  - hopper-medium-sample
  - hopper-medium-replay-sample
  - hopper-medium-expert-sample
  - halfcheetah-medium-sample
  - halfcheetah-medium-replay-sample
  - halfcheetah-medium-expert-sample
  - walker2d-medium-sample
  - walker2d-medium-replay-sample
  - walker2d-medium-expert-sample
methods:
  [dt, dt-rot, dt-prod, condt-no-prod, condt-rcrl, condt, condt-released, dt-mlp, dt-mlp-fast]
seeds: [0, 1, 2, 3, 4]
overrides:
  halfcheetah-medium:  # as in the paper
    contrast: {schedule: joint, beta: 0.01}
  # Chosen by d4rl-sample-rates.
  dt: {training.lr: 2.0e-3}
  dt-rot: {training.lr: 2.0e-3}
  dt-prod: {training.lr: 2.0e-3}
  condt-no-prod: {training.lr: 6.0e-3}
  condt-rcrl: {training.lr: 2.0e-3}
  condt: {training.lr: 6.0e-3}
  condt-released: {training.lr: 7.0e-4}
  dt-mlp: {training.lr: 7.0e-4}
  dt-mlp-fast: {training.lr: 2.0e-3}
