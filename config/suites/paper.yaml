description: the paper's 16 tasks at the paper's size, on downloaded data
tasks:
  - hopper-medium
  - hopper-medium-replay
  - hopper-medium-expert
  - halfcheetah-medium
  - halfcheetah-medium-replay
  - halfcheetah-medium-expert
  - walker2d-medium
  - walker2d-medium-replay
  - walker2d-medium-expert
  - pen-mixture
  - hammer-mixture
  - relocate-mixture
  - breakout-dqn
  - qbert-dqn
  - pong-dqn
  - seaquest-dqn
methods: [dt, dt-rot, dt-prod, condt-no-prod, condt-rcrl, condt]
seeds: [0, 1, 2, 3, 4]

# What is not set here has its default, which is the paper's value for Gym: see
# docs/configuration.md. Rotation's buckets span 0 to the target + 1, as in the authors' code.
overrides:
  gym:
    contrast: {schedule: pretrain}
  hopper: {evaluation: {target: 3600}, rotation: {top: 3601}}
  halfcheetah: {evaluation: {target: 12000}, rotation: {top: 12001}}
  walker2d: {evaluation: {target: 5000}, rotation: {top: 5001}}
  hopper-medium:
    contrast: {latent: 50}
  halfcheetah-medium:
    contrast: {latent: 50, schedule: joint, beta: 0.01}
  walker2d-medium:
    contrast: {latent: 50}

  adroit:
    model: {context_length: 5}
    training: {steps: 50000}
  pen: {evaluation: {target: 10000}, rotation: {top: 10001}}
  hammer: {evaluation: {target: 17000}, rotation: {top: 17001}}
  relocate: {evaluation: {target: 6000}, rotation: {top: 6001}}

  atari:
    model: {layers: 6, heads: 8, context_length: 30, activation: gelu, return_scale: 1}
    rotation: {std: 10}
    contrast: {latent: 64, batch_size: 32, pretrain_steps: 2000, pretrain_lr: 6.0e-4}
    training:
      steps: 39063  # 10 epochs of 500,000 windows
      batch_size: 128
      lr: 6.0e-4
      warmup_steps: 3  # 10,240 tokens
      final_rate_share: 0.1
      betas: [0.9, 0.95]
      weight_decay: 0.1
      decayed: matrices
      grad_clip: 1.0
    evaluation: {episodes: 30, curve_episodes: 5, sweep_episodes: 5}
  breakout:
    evaluation: {target: 90}
    rotation: {top: 91}
    contrast: {schedule: pretrain}
  qbert: {evaluation: {target: 14000}, rotation: {top: 14001}}
  pong:
    evaluation: {target: 20}
    rotation: {top: 21}
    contrast: {schedule: pretrain, latent: 256, batch_size: 64}
    training: {steps: 9766, batch_size: 512, warmup_steps: 1}
  seaquest: {evaluation: {target: 1150}, rotation: {top: 1151}}
  qbert+product:
    model: {return_scale: 15000}
  seaquest+product:
    model: {return_scale: 1500}
