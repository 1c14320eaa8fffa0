# Collected on the spot from the bundled policies. None of these is an official dataset.
#
# Each policy's mean normalized score in its task. These are rough: the best of hopper and pen have
# standard errors of 5 and 7. Breakout's are of clipped rewards. Qbert's and Seaquest's are clipped
# returns, where random play has about 4 and 5.
#   hopper       13  14   17   24   34   80  86  59
#   halfcheetah   3   7   21   29   39   49  56  61
#   walker2d      9  13   24   38   82   77  75  90
#   pen           1   7    8   11   18   18  41  35
#   pong          5  11   30   47   60   57
#   breakout     55  91  121  118  132  131
#   qbert        10  16   18   82  129  258
#   seaquest      8  14   28   43   64   80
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
