# Collected on the spot from the bundled policies. None of these is an official dataset.
hopper-collected:
  env: hopper
  source: {kind: collected, episodes: 96}
halfcheetah-collected:
  env: halfcheetah
  source: {kind: collected, episodes: 48}
walker2d-collected:
  env: walker2d
  source: {kind: collected, episodes: 96}
pen-collected:
  env: pen
  source: {kind: collected, episodes: 400}
hopper-tiny:
  env: hopper
  source: {kind: collected, episodes: 8, step_limit: 30}
pen-tiny:
  env: pen
  source: {kind: collected, episodes: 8, step_limit: 30}
pong-collected:
  env: pong
  source:
    kind: collected
    episodes: 24
    step_limit: 1500
    clumsiness: [0.8, 0.6, 0.45, 0.3, 0.1, 0.01]  # below 0.3, it hardly changes Pong's return
breakout-collected:
  env: breakout
  source: {kind: collected, episodes: 36, step_limit: 1500}
qbert-collected:
  env: qbert
  source:
    kind: collected
    episodes: 36
    step_limit: 1500
    clumsiness: [0.9, 0.6, 0.4, 0.2, 0.1, 0.02]
seaquest-collected:
  env: seaquest
  source:
    kind: collected
    episodes: 36
    step_limit: 1500
    clumsiness: [0.95, 0.8, 0.6, 0.3, 0.1, 0.02]
pong-tiny:
  env: pong
  source: {kind: collected, episodes: 2, step_limit: 300}
