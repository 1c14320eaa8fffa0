# Official D4RL files (Fu et al. 2020). Names are from D4RL's infos.py; sizes and checksums
# are from the tables of TensorFlow Datasets.
hopper-medium:
  env: hopper
  source:
    kind: d4rl
    dataset: hopper-medium-v2
    folder: gym_mujoco_v2
    file: hopper_medium-v2.hdf5
    bytes: 152756557
    sha256: "5bdf1bc4a713c82941de44633df669b36c89850b652a25985166796d25cf71a0"
hopper-medium-replay:
  env: hopper
  source:
    kind: d4rl
    dataset: hopper-medium-replay-v2
    folder: gym_mujoco_v2
    file: hopper_medium_replay-v2.hdf5
    bytes: 75854457
    sha256: "e121c5f7c9857a307baa9edc6a2c3b48e85fedb9ac316ecddd0f48ca7ef4e39b"
hopper-medium-expert:
  env: hopper
  source:
    kind: d4rl
    dataset: hopper-medium-expert-v2
    folder: gym_mujoco_v2
    file: hopper_medium_expert-v2.hdf5
    bytes: 304537315
    sha256: "9d51ad87f8c905be3880d84c6140bcdb7fbf39a19e046a237f238ba34fec9e26"
halfcheetah-medium:
  env: halfcheetah
  source:
    kind: d4rl
    dataset: halfcheetah-medium-v2
    folder: gym_mujoco_v2
    file: halfcheetah_medium-v2.hdf5
    bytes: 237727262
    sha256: "41324e8487a9556d8cfa4538827f8937f4d63dae3030825ebc9f3a726ed08ca0"
halfcheetah-medium-replay:
  env: halfcheetah
  source:
    kind: d4rl
    dataset: halfcheetah-medium-replay-v2
    folder: gym_mujoco_v2
    file: halfcheetah_medium_replay-v2.hdf5
    bytes: 59448533
    sha256: "48d494a4770c11f48260736dec090b78bdca8375647ed4d24bfa5b6610c7f683"
halfcheetah-medium-expert:
  env: halfcheetah
  source:
    kind: d4rl
    dataset: halfcheetah-medium-expert-v2
    folder: gym_mujoco_v2
    file: halfcheetah_medium_expert-v2.hdf5
    bytes: 474567252
    sha256: "015db75dae5bbe8e94029b71fa0bafc2073365df0c94744e71031189f3f79c06"
walker2d-medium:
  env: walker2d
  source:
    kind: d4rl
    dataset: walker2d-medium-v2
    folder: gym_mujoco_v2
    file: walker2d_medium-v2.hdf5
    bytes: 232254996
    sha256: "cf00f43add04c17fdfc2958dd581dea0851b2e5bedbe6fda073758a8f841aeda"
walker2d-medium-replay:
  env: walker2d
  source:
    kind: d4rl
    dataset: walker2d-medium-replay-v2
    folder: gym_mujoco_v2
    file: walker2d_medium_replay-v2.hdf5
    bytes: 86323963
    sha256: "e75de96a4f77acf7d4e0d6fdf0d7ccb177c26c44bb4388e4fd99f543ccfa18db"
walker2d-medium-expert:
  env: walker2d
  source:
    kind: d4rl
    dataset: walker2d-medium-expert-v2
    folder: gym_mujoco_v2
    file: walker2d_medium_expert-v2.hdf5
    bytes: 462197079
    sha256: "6b8d7f868c45bbaedf460be797fb7271b46dee6ebe45fe7a64319f2005b59a04"
