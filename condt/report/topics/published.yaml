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

rerun:
  name: A user's rerun
  unit: normalized
  url: https://github.com/kzl/decision-transformer/issues/46
  note: >-
    The DT authors' code with their three seeds, as run by someone else.
  scores:
    breakout-dqn: {dt: [147.738]}
    seaquest-dqn: {dt: [1.875]}
