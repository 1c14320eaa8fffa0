# Other people's scores, as [mean] or [mean, deviation].
# Best-of-training scores are left out.

# Where both of the authors' sources have a task, the report prefers the first.
tables:
  name: ConDT paper, Tables 1 to 3
  paper: condt
  caveat: second-hand
  unit: raw
  url: https://github.com/Lingjie-wang/DT-EXP/blob/72dacf6/docs/contrastive_decision_transformers_summary_zh.md
  note: >-
    A third party's summary quotes them, with standard errors, over three seeds in Gym and Atari.
  scores:
    hopper-medium-replay: {dt: [2393], condt: [3076]}
    halfcheetah-medium-replay: {dt: [4070], condt: [4803]}
    breakout-dqn: {dt: [48.8], condt: [71.1]}
    qbert-dqn: {dt: [3763], condt-no-prod: [10735], condt: [6432]}
    pong-dqn: {dt: [16.8], condt: [17.9]}
    pen-mixture: {dt: [1465], condt: [2016]}

poster:
  name: ConDT poster
  paper: condt
  caveat: approximate
  unit: raw
  url: https://github.com/SachinKonan/sachinkonan.github.io/blob/c8eaa8b/assets/condt.pdf
  note: >-
    We did not have the paper's main text, and read these scores from the poster's bars, to about 1%
    of the axis. It gives no spread or number of seeds, and may show the last model or the best.
  scores:
    breakout-dqn: {dt: [48.0], dt-rot: [42.1], condt: [71.0]}
    qbert-dqn: {dt: [3770], dt-rot: [6890], condt-no-prod: [10750]}  # which it labels "ConDT"
    pong-dqn: {dt: [16.8], dt-rot: [11.0], condt: [17.9]}
    seaquest-dqn: {dt: [948], dt-rot: [882]}  # its third bar is in doubt: see `EXPERIMENTS`
    pen-mixture: {dt: [1460], dt-rot: [1880], condt: [2020]}
    hammer-mixture: {dt: [14050], dt-rot: [16030], condt: [16380]}
    relocate-mixture: {dt: [4340], dt-rot: [4370], condt: [4540]}

dt-gym:
  name: DT paper, Table 2
  paper: dt
  caveat: second-hand
  unit: normalized
  url: https://arxiv.org/abs/2106.01345
  note: >-
    Taken from other people's copies of the table, of which two or more agree on each mean.
    Three seeds, last epoch.
  scores:
    halfcheetah-medium: {dt: [42.6, 0.1]}
    halfcheetah-medium-replay: {dt: [36.6, 0.8]}
    halfcheetah-medium-expert: {dt: [86.8, 1.3]}
    hopper-medium: {dt: [67.6, 1.0]}
    hopper-medium-replay: {dt: [82.7, 7.0]}
    hopper-medium-expert: {dt: [107.6, 1.8]}
    walker2d-medium: {dt: [74.0, 1.4]}
    walker2d-medium-replay: {dt: [66.6, 3.0]}
    walker2d-medium-expert: {dt: [108.1, 0.2]}

dt-atari:
  name: DT paper, Table 1
  paper: dt
  caveat: second-hand
  unit: normalized
  url: https://arxiv.org/abs/2106.01345
  note: >-
    Taken from other people's copies of the table; some have 15.1 for Qbert and 2.4 for Seaquest.
    Three seeds, last epoch. Its normalizing constants may be rounded, which moves Breakout and
    Pong by up to 3%.
  scores:
    breakout-dqn: {dt: [267.5, 97.5]}
    qbert-dqn: {dt: [15.4, 11.4]}
    pong-dqn: {dt: [106.1, 8.1]}
    seaquest-dqn: {dt: [2.5, 0.4]}

corl:
  name: CORL
  unit: normalized
  url: https://github.com/corl-team/CORL/blob/eeeeef2/README.md
  note: >-
    An independent implementation's last scores over four seeds. Its configuration for
    hopper-medium trains with batch 4096 and learning rate 8e-4.
  scores:
    halfcheetah-medium: {dt: [42.20, 0.26]}
    halfcheetah-medium-replay: {dt: [38.91, 0.50]}
    halfcheetah-medium-expert: {dt: [91.55, 0.95]}
    hopper-medium: {dt: [65.10, 1.61]}
    hopper-medium-replay: {dt: [81.77, 6.87]}
    hopper-medium-expert: {dt: [110.44, 0.33]}
    walker2d-medium: {dt: [67.63, 2.54]}
    walker2d-medium-replay: {dt: [59.86, 2.73]}
    walker2d-medium-expert: {dt: [107.11, 0.96]}

corl-adroit:
  name: CORL, Adroit
  unit: normalized
  url: https://github.com/corl-team/CORL/blob/2622e6d/README.md
  note: >-
    An independent implementation's last scores over four seeds, with the same targets. It trains
    with batch 4096, learning rate 8e-4 and unscaled returns, where we use 64, 1e-4 and returns
    divided by 1000.
  scores:
    pen-human: {dt: [67.68, 5.48]}
    pen-cloned: {dt: [64.43, 1.43]}
    pen-expert: {dt: [116.38, 1.27]}
    door-human: {dt: [4.44, 0.87]}
    door-cloned: {dt: [7.64, 3.26]}
    door-expert: {dt: [104.87, 0.39]}
    hammer-human: {dt: [1.28, 0.15]}
    hammer-cloned: {dt: [1.82, 0.55]}
    hammer-expert: {dt: [117.45, 6.65]}
    relocate-human: {dt: [0.05, 0.01]}
    relocate-cloned: {dt: [0.16, 0.09]}
    relocate-expert: {dt: [104.28, 0.42]}
  protocols:  # of the suite d4rl
    pen-human: "080e758a1501"
    pen-cloned: "5b4b2f9210f2"
    pen-expert: "6ec3b0723d18"
    door-human: "e4a3c9cc3636"
    door-cloned: "6cf6b378d983"
    door-expert: "edbe0ac6f2f3"
    hammer-human: "3191ef04a720"
    hammer-cloned: "7fcc8430248f"
    hammer-expert: "c86d6c64aba7"
    relocate-human: "d59ef10d8b63"
    relocate-cloned: "611d90ac5379"
    relocate-expert: "8a323f7fd418"
    door-expert-replica: "554b4f091423"

corl-antmaze:
  name: CORL, AntMaze
  unit: normalized
  url: https://github.com/corl-team/CORL/blob/2622e6d/README.md
  note: >-
    An independent implementation's last scores over four seeds, with the same model size, learning
    rate, batch, target and episode rule. That rule makes an episode of each step at the goal, so
    the data's own mean return is not a success rate.
  scores:
    antmaze-umaze: {dt: [57.00, 9.82]}
    antmaze-umaze-diverse: {dt: [51.75, 0.43]}
    antmaze-medium-play: {dt: [0.00, 0.00]}
    antmaze-medium-diverse: {dt: [0.00, 0.00]}
    antmaze-large-play: {dt: [0.00, 0.00]}
    antmaze-large-diverse: {dt: [0.00, 0.00]}
  protocols:  # of the suite d4rl
    antmaze-umaze: "201314983b76"
    antmaze-umaze-diverse: "512da402b557"
    antmaze-medium-play: "b29f08074d87"
    antmaze-medium-diverse: "9bbc3c16c381"
    antmaze-large-play: "20f3ca6efc2a"
    antmaze-large-diverse: "b7d56f3bb772"

corl-rules:
  name: CORL, baselines
  unit: normalized
  url: https://github.com/corl-team/CORL/blob/eeeeef2/README.md
  note: >-
    An independent implementation's last scores over four seeds. Our BC rules have its settings.
    Our TD3+BC, CQL and IQL have d3rlpy's settings for locomotion, while CORL sets its own for each
    task, and trains TD3+BC and CQL twice as long.
  scores:  # pins.py lists the runs that may stand beside them
    halfcheetah-medium:
      mlp-bc: [42.40, 0.19]
      mlp-bc-10: [42.46, 0.70]
      td3-bc: [48.10, 0.18]
      cql: [47.04, 0.22]
      iql: [48.31, 0.22]
    halfcheetah-medium-replay:
      mlp-bc: [35.66, 2.33]
      mlp-bc-10: [23.59, 6.95]
      td3-bc: [44.84, 0.59]
      cql: [45.04, 0.27]
      iql: [44.46, 0.22]
    halfcheetah-medium-expert:
      mlp-bc: [55.95, 7.35]
      mlp-bc-10: [90.10, 2.45]
      td3-bc: [90.78, 6.04]
      cql: [95.63, 0.42]
      iql: [94.74, 0.52]
    hopper-medium:
      mlp-bc: [53.51, 1.76]
      mlp-bc-10: [55.48, 7.30]
      td3-bc: [60.37, 3.49]
      cql: [59.08, 3.77]
      iql: [67.53, 3.78]
    hopper-medium-replay:
      mlp-bc: [29.81, 2.07]
      mlp-bc-10: [70.42, 8.66]
      td3-bc: [64.42, 21.52]
      cql: [95.11, 5.27]
      iql: [97.43, 6.39]
    hopper-medium-expert:
      mlp-bc: [52.30, 4.01]
      mlp-bc-10: [111.16, 1.03]
      td3-bc: [101.17, 9.07]
      cql: [99.26, 10.91]
      iql: [107.42, 7.80]
    walker2d-medium:
      mlp-bc: [63.23, 16.24]
      mlp-bc-10: [67.34, 5.17]
      td3-bc: [82.71, 4.78]
      cql: [80.75, 3.28]
      iql: [80.91, 3.17]
    walker2d-medium-replay:
      mlp-bc: [21.80, 10.15]
      mlp-bc-10: [54.35, 6.34]
      td3-bc: [85.62, 4.01]
      cql: [73.09, 13.22]
      iql: [82.15, 3.03]
    walker2d-medium-expert:
      mlp-bc: [98.96, 15.98]
      mlp-bc-10: [108.70, 0.25]
      td3-bc: [110.03, 0.36]
      cql: [109.56, 0.39]
      iql: [111.72, 0.86]
    pen-human:
      mlp-bc: [71.03, 6.26]
      mlp-bc-10: [26.99, 9.60]
      td3-bc: [-3.88, 0.21]
      cql: [13.71, 16.98]
      iql: [78.49, 8.21]
    pen-cloned:
      mlp-bc: [51.92, 15.15]
      mlp-bc-10: [46.67, 14.25]
      td3-bc: [5.13, 5.28]
      cql: [1.04, 6.62]
      iql: [83.42, 8.19]
    pen-expert:
      mlp-bc: [109.65, 7.28]
      mlp-bc-10: [114.96, 2.96]
      td3-bc: [122.53, 21.27]
      cql: [-1.41, 2.34]
      iql: [128.05, 9.21]
    hammer-human:
      mlp-bc: [3.03, 3.39]
      mlp-bc-10: [-0.19, 0.02]
      td3-bc: [1.02, 0.24]
      cql: [0.14, 0.11]
      iql: [1.79, 0.80]
    hammer-cloned:
      mlp-bc: [0.55, 0.16]
      mlp-bc-10: [0.12, 0.08]
      td3-bc: [0.25, 0.01]
      cql: [0.30, 0.01]
      iql: [1.50, 0.69]
    hammer-expert:
      mlp-bc: [126.78, 0.64]
      mlp-bc-10: [121.75, 7.67]
      td3-bc: [3.11, 0.03]
      cql: [0.26, 0.01]
      iql: [128.68, 0.33]
    relocate-human:
      mlp-bc: [0.04, 0.03]
      mlp-bc-10: [-0.14, 0.08]
      td3-bc: [-0.29, 0.01]
      cql: [0.06, 0.03]
      iql: [0.12, 0.04]
    relocate-cloned:
      mlp-bc: [-0.06, 0.01]
      mlp-bc-10: [0.00, 0.02]
      td3-bc: [-0.30, 0.01]
      cql: [-0.29, 0.01]
      iql: [0.04, 0.01]
    relocate-expert:
      mlp-bc: [107.58, 1.20]
      mlp-bc-10: [97.90, 5.21]
      td3-bc: [-1.73, 0.96]
      cql: [-0.30, 0.02]
      iql: [106.11, 4.02]
    door-human:
      mlp-bc: [2.34, 4.00]
      mlp-bc-10: [-0.13, 0.07]
      td3-bc: [-0.33, 0.01]
      cql: [5.53, 1.31]
      iql: [3.26, 1.83]
    door-cloned:
      mlp-bc: [-0.09, 0.03]
      mlp-bc-10: [0.29, 0.59]
      td3-bc: [-0.34, 0.01]
      cql: [-0.33, 0.01]
      iql: [3.07, 1.75]
    door-expert:
      mlp-bc: [105.35, 0.09]
      mlp-bc-10: [104.04, 1.46]
      td3-bc: [-0.33, 0.01]
      cql: [-0.32, 0.02]
      iql: [106.65, 0.25]

rerun:
  name: A user's rerun
  unit: normalized
  url: https://github.com/kzl/decision-transformer/issues/46
  note: >-
    The DT authors' code with their three seeds, as run by someone else.
  scores:
    breakout-dqn: {dt: [147.738]}
    seaquest-dqn: {dt: [1.875]}
