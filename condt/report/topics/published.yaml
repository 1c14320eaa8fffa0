# Other people's scores on the paper's datasets, as [mean] or [mean, deviation].
# Best-of-training scores are left out.

poster:
  name: ConDT poster
  paper: condt
  caveat: approximate
  unit: raw
  url: https://github.com/SachinKonan/sachinkonan.github.io/blob/c8eaa8b/assets/condt.pdf
  note: >-
    Read from the poster's bars, to about 1% of their axis. It does not say how many seeds were run,
    or whether it shows the last model or the best.
  scores:
    breakout-dqn: {dt: [48.0], dt-rot: [42.1], condt: [71.0]}
    qbert-dqn: {dt: [3770], dt-rot: [6890], condt: [10750]}
    pong-dqn: {dt: [16.8], dt-rot: [11.0], condt: [17.9]}
    seaquest-dqn: {dt: [948], dt-rot: [882], condt: [1360]}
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
    hopper-medium trains with batch 4096 and rate 8e-4.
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

rerun:
  name: A user's rerun
  unit: normalized
  url: https://github.com/kzl/decision-transformer/issues/46
  note: >-
    The DT authors' code with their three seeds, as run by someone else.
  scores:
    breakout-dqn: {dt: [147.738]}
    seaquest-dqn: {dt: [1.875]}
