# 1% of run 1 of DQN replay (Agarwal et al. 2020), as in Decision Transformer's experiments.
breakout-dqn:
  env: breakout
  source: {kind: rl-unplugged, run: 1, steps: 500000}
qbert-dqn:
  env: qbert
  source: {kind: rl-unplugged, run: 1, steps: 500000}
pong-dqn:
  env: pong
  source: {kind: rl-unplugged, run: 1, steps: 500000}
seaquest-dqn:
  env: seaquest
  source: {kind: rl-unplugged, run: 1, steps: 500000}

# The same from a copy of the closed bucket, whose dqn/ folder is in data_dir.
breakout-dopamine:
  env: breakout
  source: {kind: dopamine, path: dqn/Breakout/1/replay_logs, copy_of_run: 1, steps: 500000}
qbert-dopamine:
  env: qbert
  source: {kind: dopamine, path: dqn/Qbert/1/replay_logs, copy_of_run: 1, steps: 500000}
pong-dopamine:
  env: pong
  source: {kind: dopamine, path: dqn/Pong/1/replay_logs, copy_of_run: 1, steps: 500000}
seaquest-dopamine:
  env: seaquest
  source: {kind: dopamine, path: dqn/Seaquest/1/replay_logs, copy_of_run: 1, steps: 500000}
