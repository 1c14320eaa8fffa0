# Official D4RL files (Fu et al. 2020). Names are from D4RL's infos.py; sizes and checksums
# are from the tables of TensorFlow Datasets.
# A task with no version in its name is v1.
pen-human:
  env: pen
  source:
    kind: d4rl
    dataset: pen-human-v1
    folder: hand_dapg_v1
    file: pen-human-v1.hdf5
    bytes: 2040573
    sha256: "209e345b2150b633f30a11612612c60f49e941f127ce6c4dc0cd790501c46f9f"
pen-cloned:
  env: pen
  source:
    kind: d4rl
    dataset: pen-cloned-v1
    folder: hand_dapg_v1
    file: pen-cloned-v1.hdf5
    bytes: 155074191
    sha256: "6d1a982cee1950501bedebbddedbcbb377e6284d379986c83abac8a6c0be0c22"
pen-expert:
  env: pen
  source:
    kind: d4rl
    dataset: pen-expert-v1
    folder: hand_dapg_v1
    file: pen-expert-v1.hdf5
    bytes: 262040663
    sha256: "3791b8ca6a802061770af2977c051ac3ae261488210ce73788760a5b8308f374"
hammer-human:
  env: hammer
  source:
    kind: d4rl
    dataset: hammer-human-v1
    folder: hand_dapg_v1
    file: hammer-human-v1.hdf5
    bytes: 5606475
    sha256: "3e42f3f49b5c92a901601dfe867c6c62a9651cbe79f6760ec8b402a15816a498"
hammer-cloned:
  env: hammer
  source:
    kind: d4rl
    dataset: hammer-cloned-v1
    folder: hand_dapg_v1
    file: hammer-cloned-v1.hdf5
    bytes: 446616879
    sha256: "e48d75b159bdd72f51d3f01448d3eca4d38275714e11e995c14a36f6cf159db3"
hammer-expert:
  env: hammer
  source:
    kind: d4rl
    dataset: hammer-expert-v1
    folder: hand_dapg_v1
    file: hammer-expert-v1.hdf5
    bytes: 557047483
    sha256: "1c069a0f6e4852493023c77dc3b3a12d8d5ac2e3a034827fea3ab8a161e7185f"
relocate-human:
  env: relocate
  source:
    kind: d4rl
    dataset: relocate-human-v1
    folder: hand_dapg_v1
    file: relocate-human-v1.hdf5
    bytes: 6206987
    sha256: "8820800fd733153fc3cac495c237fad1793d00a3650e01cd1510c49fc9964c9c"
relocate-cloned:
  env: relocate
  source:
    kind: d4rl
    dataset: relocate-cloned-v1
    folder: hand_dapg_v1
    file: relocate-cloned-v1.hdf5
    bytes: 581319494
    sha256: "8baf2b7f0a7e44e6263e89a4c544a5dd98475f2dada833ba60d887e08fc77772"
relocate-expert:
  env: relocate
  source:
    kind: d4rl
    dataset: relocate-expert-v1
    folder: hand_dapg_v1
    file: relocate-expert-v1.hdf5
    bytes: 715618341
    sha256: "ab13714637424e636e768fff1351900dbe5155c5c4529eace97fa1f97a2fd03b"
pen-human-v0:
  env: pen
  source:
    kind: d4rl
    dataset: pen-human-v0
    folder: hand_dapg
    file: pen-v0_demos_clipped.hdf5
    bytes: 2037685
    sha256: "64103c05d3b33b4cc0591db187396a4da58f87b707db99401d8f994cb91a7a4d"
pen-cloned-v0:
  env: pen
  source: &pen-cloned-v0
    kind: d4rl
    dataset: pen-cloned-v0
    folder: hand_dapg
    file: pen-demos-v0-bc-combined.hdf5
    bytes: 307070889
    sha256: "f881ab4b03c0b8e0b8632b29dd00b803e012637f115b6556645e8eb3c8a0242d"
pen-expert-v0:
  env: pen
  source: &pen-expert-v0
    kind: d4rl
    dataset: pen-expert-v0
    folder: hand_dapg
    file: pen-v0_expert_clipped.hdf5
    bytes: 262280734
    sha256: "0ad80bc6d5e655d01ff547750ac826ae53d143b1506456f826ced6f2b99e38ce"
hammer-human-v0:
  env: hammer
  source:
    kind: d4rl
    dataset: hammer-human-v0
    folder: hand_dapg
    file: hammer-v0_demos_clipped.hdf5
    bytes: 5585672
    sha256: "96bbad34845982807057d931956b0007b267b75ffef6caacbaa45b1544bf68d5"
hammer-cloned-v0:
  env: hammer
  source: &hammer-cloned-v0
    kind: d4rl
    dataset: hammer-cloned-v0
    folder: hand_dapg
    file: hammer-demos-v0-bc-combined.hdf5
    bytes: 676007664
    sha256: "a645a67b7bc2a793146ddbb62977510d760b730520bf4eb7456eb14319704744"
hammer-expert-v0:
  env: hammer
  source: &hammer-expert-v0
    kind: d4rl
    dataset: hammer-expert-v0
    folder: hand_dapg
    file: hammer-v0_expert_clipped.hdf5
    bytes: 555652333
    sha256: "1e51edf95b007a127565725bb157b562127d9ae15f10b7ee08d34a7aa1a0122b"
relocate-human-v0:
  env: relocate
  source:
    kind: d4rl
    dataset: relocate-human-v0
    folder: hand_dapg
    file: relocate-v0_demos_clipped.hdf5
    bytes: 5106553
    sha256: "c6c115c416c1e1f82357df88565fc0e59e8aa814a09401fd9a8c82e7669905c0"
relocate-cloned-v0:
  env: relocate
  source: &relocate-cloned-v0
    kind: d4rl
    dataset: relocate-cloned-v0
    folder: hand_dapg
    file: relocate-demos-v0-bc-combined.hdf5
    bytes: 678538907
    sha256: "3beae21b72cfa485aecd82137e6697fe0b65c0f5cc77a100b12c25878fd19d9a"
relocate-expert-v0:
  env: relocate
  source: &relocate-expert-v0
    kind: d4rl
    dataset: relocate-expert-v0
    folder: hand_dapg
    file: relocate-v0_expert_clipped.hdf5
    bytes: 609782583
    sha256: "ef712103ecfde7eef8e5ef9a405a698ff8dbc7963d37b268b51e407752627ca2"

# The paper's counts, drawn from the version that its code loads. Which episodes it used is unknown.
pen-mixture:
  env: pen
  source:
    kind: mixture
    parts:
      - {source: *pen-cloned-v0, episodes: 3750}
      - {source: *pen-expert-v0, episodes: 1250}
hammer-mixture:
  env: hammer
  source:
    kind: mixture
    parts:
      - {source: *hammer-cloned-v0, episodes: 3750}
      - {source: *hammer-expert-v0, episodes: 1250}
relocate-mixture:
  env: relocate
  source:
    kind: mixture
    parts:
      - {source: *relocate-cloned-v0, episodes: 3750}
      - {source: *relocate-expert-v0, episodes: 1250}
