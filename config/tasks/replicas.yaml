# New draws of D4RL's datasets, played by the policies that its files carry. The files here are
# the slices that TensorFlow Datasets keeps for its tests. See docs/data.md.
hopper-medium-replica:
  env: hopper
  source:
    kind: replica
    replica_of: hopper-medium
    steps: 1000000
    path: hopper_medium-v2.hdf5
    sha256: "434de4016d4f326be27cc40fe3983d4163ef0c95a171cc361973a0463e26abf1"
    download: {folder: d4rl_mujoco_hopper, bytes: 465333}
halfcheetah-medium-replica:
  env: halfcheetah
  source:
    kind: replica
    replica_of: halfcheetah-medium
    steps: 1000000
    path: halfcheetah_medium-v2.hdf5
    sha256: "f234d84d429ca59694ff05593f04d44663ca5cc8b2f205599947e780e76a065a"
    download: {folder: d4rl_mujoco_halfcheetah, bytes: 819678}
walker2d-medium-replica:
  env: walker2d
  source:
    kind: replica
    replica_of: walker2d-medium
    steps: 1000000
    path: walker2d_medium-v2.hdf5
    sha256: "f252edb370faadbdcfad3f96ccdb63847514f7b6dbf0981f666641e69ec5cb9c"
    download: {folder: d4rl_mujoco_walker2d, bytes: 812216}
# The replay buffers of our own SAC runs, which are bundled with condt.
hopper-medium-replay-replica:
  env: hopper
  source: {kind: replay, replica_of: hopper-medium-replay}
halfcheetah-medium-replay-replica:
  env: halfcheetah
  source: {kind: replay, replica_of: halfcheetah-medium-replay}
walker2d-medium-replay-replica:
  env: walker2d
  source: {kind: replay, replica_of: walker2d-medium-replay}
pen-mixture-replica:
  env: pen
  source:
    kind: mixture
    replica_of: pen-mixture
    parts:
      - episodes: 3750
        source:
          kind: replica
          path: pen-cloned-v1.hdf5
          sha256: "04a5b3a5866d960a9ae6c642927ea38ef1e91df81ca82d5a60ed7358ce611fe5"
          download: {folder: d4rl_adroit_pen, bytes: 445615}
      - episodes: 1250
        source:
          kind: replica
          path: pen-expert-v1.hdf5
          sha256: "ecc24fdec22f68dc0d21e6a758cb09ce315336785d1c0acc340addd51362fe18"
          download: {folder: d4rl_adroit_pen, bytes: 204748}
hammer-mixture-replica:
  env: hammer
  source:
    kind: mixture
    replica_of: hammer-mixture
    parts:
      - episodes: 3750
        source:
          kind: replica
          path: hammer-cloned-v1.hdf5
          sha256: "4b54b8f85c6be4616041daea7f2534289f149ace22e5d8b51c3c3abb498b6ebe"
          download: {folder: d4rl_adroit_hammer, bytes: 562433}
      - episodes: 1250
        source:
          kind: replica
          path: hammer-expert-v1.hdf5
          sha256: "d11c498bb8991b9ea66909b0ab8705b773d1d44cbae994d6d4b987fb4d157bba"
          download: {folder: d4rl_adroit_hammer, bytes: 314596}
relocate-mixture-replica:
  env: relocate
  source:
    kind: mixture
    replica_of: relocate-mixture
    parts:
      - episodes: 3750
        source:
          kind: replica
          path: relocate-cloned-v1.hdf5
          sha256: "5ad470b7aa9f65118517fa471716d8fa22e3b509c62aaac435ba8711a93e27e0"
          download: {folder: d4rl_adroit_relocate, bytes: 595582}
      - episodes: 1250
        source:
          kind: replica
          path: relocate-expert-v1.hdf5
          sha256: "eeaf564cf9385860725abc3d2103d3eaaf883f105f7e9ad0dedf947d89580e1e"
          download: {folder: d4rl_adroit_relocate, bytes: 382320}
# The mixture's expert episodes alone, for the suite replica-checks.
relocate-expert-replica:
  env: relocate
  source:
    kind: replica
    episodes: 1250
    path: relocate-expert-v1.hdf5
    sha256: "eeaf564cf9385860725abc3d2103d3eaaf883f105f7e9ad0dedf947d89580e1e"
    download: {folder: d4rl_adroit_relocate, bytes: 382320}
