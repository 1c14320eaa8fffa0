# About 10,000 real transitions of each D4RL Gym v2 dataset, read from data_dir.
# docs/data.md says where they came from.
hopper-medium-sample:
  env: hopper
  source:
    kind: file
    path: hopper-medium-v2.hdf5
    sample_of: hopper-medium
    sha256: "a4080a403705e11b3b32f6ec003c8ffadaa7c8555af4c1cd162d404bc05fce8d"
hopper-medium-replay-sample:
  env: hopper
  source:
    kind: file
    path: hopper-medium-replay-v2.hdf5
    sample_of: hopper-medium-replay
    sha256: "3accf8452301b24f21fc58690c205548c79199861ea90cea36a6f3b49c015ee7"
hopper-medium-expert-sample:
  env: hopper
  source:
    kind: file
    path: hopper-medium-expert-v2.hdf5
    sample_of: hopper-medium-expert
    sha256: "23a33b56bf7b965935295c5c6db8b251d657b1b0b6eb336400dc452c0c216b0e"
halfcheetah-medium-sample:
  env: halfcheetah
  source:
    kind: file
    path: halfcheetah-medium-v2.hdf5
    sample_of: halfcheetah-medium
    sha256: "fc86a46be25488e34fa3dac9a27bb66b2c23406c0ee5d8546b2a79012a757947"
halfcheetah-medium-replay-sample:
  env: halfcheetah
  source:
    kind: file
    path: halfcheetah-medium-replay-v2.hdf5
    sample_of: halfcheetah-medium-replay
    sha256: "aca2de4d41925c7549715dd2cd79467d85314f93e571eeb02b368a5e7c302120"
halfcheetah-medium-expert-sample:
  env: halfcheetah
  source:
    kind: file
    path: halfcheetah-medium-expert-v2.hdf5
    sample_of: halfcheetah-medium-expert
    sha256: "ac373bf5f9ab8bbcfecdbd7a1459f12c27b3a97fa49cf6454ced3642964aba87"
walker2d-medium-sample:
  env: walker2d
  source:
    kind: file
    path: walker2d-medium-v2.hdf5
    sample_of: walker2d-medium
    sha256: "07105b605582d157833c7397787145bb17b765271937c8efcae009534f394300"
walker2d-medium-replay-sample:
  env: walker2d
  source:
    kind: file
    path: walker2d-medium-replay-v2.hdf5
    sample_of: walker2d-medium-replay
    sha256: "495f86638edff848cfe02a233cc7e34ce619e02b44de8ca81ee3daeb3dda499d"
walker2d-medium-expert-sample:
  env: walker2d
  source:
    kind: file
    path: walker2d-medium-expert-v2.hdf5
    sample_of: walker2d-medium-expert
    sha256: "59cf47070353cb6859215eeaa3204a378542e85b1c47feefc70472bcee127505"
