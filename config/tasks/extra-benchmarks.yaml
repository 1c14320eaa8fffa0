# The tasks that other DT papers report. docs/tasks.md describes them. They enter none of the
# paper's claims, and a task of your own with one of these names replaces the one here.

# Official D4RL files (Fu et al. 2020). Names are from D4RL's infos.py; sizes and checksums
# are from the tables of TensorFlow Datasets.
hopper-random:
  env: hopper
  paper_claims: false
  source:
    kind: d4rl
    dataset: hopper-random-v2
    folder: gym_mujoco_v2
    file: hopper_random-v2.hdf5
    bytes: 152525345
    sha256: "63103ef7059db4c0819bd054f4e83ff339030b50bcdb46bdbe50385f234b5054"
hopper-expert:
  env: hopper
  paper_claims: false
  source:
    kind: d4rl
    dataset: hopper-expert-v2
    folder: gym_mujoco_v2
    file: hopper_expert-v2.hdf5
    bytes: 152427435
    sha256: "01aa219a5f8eea5e639eccdc636ec2bf40e317159a95cf4bf6e985f16909941b"
hopper-full-replay:
  env: hopper
  paper_claims: false
  source:
    kind: d4rl
    dataset: hopper-full-replay-v2
    folder: gym_mujoco_v2
    file: hopper_full_replay-v2.hdf5
    bytes: 187998921
    sha256: "56baf95963c51c1e964049a974566c50ba80f289390565523e60c0ba83e0982e"
halfcheetah-random:
  env: halfcheetah
  paper_claims: false
  source:
    kind: d4rl
    dataset: halfcheetah-random-v2
    folder: gym_mujoco_v2
    file: halfcheetah_random-v2.hdf5
    bytes: 237338037
    sha256: "25407aef85b5d16c0f36b4149341edb4acc6a9e88c1db529b2de19e7464874ba"
halfcheetah-expert:
  env: halfcheetah
  paper_claims: false
  source:
    kind: d4rl
    dataset: halfcheetah-expert-v2
    folder: gym_mujoco_v2
    file: halfcheetah_expert-v2.hdf5
    bytes: 237464597
    sha256: "d9fe53bb994eb1e20a99b4fa3412cd76a1bb7966a7ff55e0fcbdd6081bd2965f"
halfcheetah-full-replay:
  env: halfcheetah
  paper_claims: false
  source:
    kind: d4rl
    dataset: halfcheetah-full-replay-v2
    folder: gym_mujoco_v2
    file: halfcheetah_full_replay-v2.hdf5
    bytes: 291381762
    sha256: "27fdf7ea86e5a2cbd24d611ae9e703c86ec2e8e52823abc69dd9af6afb3a36c0"
walker2d-random:
  env: walker2d
  paper_claims: false
  source:
    kind: d4rl
    dataset: walker2d-random-v2
    folder: gym_mujoco_v2
    file: walker2d_random-v2.hdf5
    bytes: 216109364
    sha256: "4e863bb6090cf4a461548bd470564b32f1ae5b32ef3085f816b2ede7f092e7fa"
walker2d-expert:
  env: walker2d
  paper_claims: false
  source:
    kind: d4rl
    dataset: walker2d-expert-v2
    folder: gym_mujoco_v2
    file: walker2d_expert-v2.hdf5
    bytes: 230567195
    sha256: "2985dc3d436a8baa10e8f43f946fe1d7c6337a4e4fbc65def70618093b18c59a"
walker2d-full-replay:
  env: walker2d
  paper_claims: false
  source:
    kind: d4rl
    dataset: walker2d-full-replay-v2
    folder: gym_mujoco_v2
    file: walker2d_full_replay-v2.hdf5
    bytes: 285115514
    sha256: "f2720f9d27b2acef6ec9a7d9ad3b80b6c2078ad4467cee668a81e3b3c80bcf2a"
ant-random:
  env: ant
  source:
    kind: d4rl
    dataset: ant-random-v2
    folder: gym_mujoco_v2
    file: ant_random-v2.hdf5
    bytes: 384466831
    sha256: "93cc10893eed2b8e17f81d1aa51dc23d27c5ca101a3804249f6bd038c6f06055"
ant-medium:
  env: ant
  source:
    kind: d4rl
    dataset: ant-medium-v2
    folder: gym_mujoco_v2
    file: ant_medium-v2.hdf5
    bytes: 376239825
    sha256: "461c03b9f70f40d66b47608a92965e4ef3642bd9cdb1320d10acc92754167137"
ant-medium-replay:
  env: ant
  source:
    kind: d4rl
    dataset: ant-medium-replay-v2
    folder: gym_mujoco_v2
    file: ant_medium_replay-v2.hdf5
    bytes: 136482252
    sha256: "844c4e5743ef51091f2106a3570b257fb149032c4743f8a5f02f40adc3b42a46"
ant-medium-expert:
  env: ant
  source:
    kind: d4rl
    dataset: ant-medium-expert-v2
    folder: gym_mujoco_v2
    file: ant_medium_expert-v2.hdf5
    bytes: 748335217
    sha256: "8cfb64e62d8944b5d9dada5f0cfc13a295fafe0c6ba58b778e32ebf16c95aef1"
ant-expert:
  env: ant
  source:
    kind: d4rl
    dataset: ant-expert-v2
    folder: gym_mujoco_v2
    file: ant_expert-v2.hdf5
    bytes: 373231677
    sha256: "fa22531ca79ea051006fa48bb652120d2e12c813919c530369a03c2688311b0f"
ant-full-replay:
  env: ant
  source:
    kind: d4rl
    dataset: ant-full-replay-v2
    folder: gym_mujoco_v2
    file: ant_full_replay-v2.hdf5
    bytes: 449390167
    sha256: "b95b0a7f34b1d5d1bedfded0f8e9cfc508b59de83cd4cbfb65b18dbd5056f26c"
door-human:
  env: door
  paper_claims: false
  source:
    kind: d4rl
    dataset: door-human-v1
    folder: hand_dapg_v1
    file: door-human-v1.hdf5
    bytes: 3121206
    sha256: "f9691288c3ddf2b4e7b31bdae0d8444b80ba035515495f8a902d60c43ee09370"
door-cloned:
  env: door
  paper_claims: false
  source:
    kind: d4rl
    dataset: door-cloned-v1
    folder: hand_dapg_v1
    file: door-cloned-v1.hdf5
    bytes: 294356136
    sha256: "1f6a60ecc4d2a2e5c02f41dd3412be61bb265a33dcf120ceee9e9682d4fe4d48"
door-expert:
  env: door
  paper_claims: false
  source:
    kind: d4rl
    dataset: door-expert-v1
    folder: hand_dapg_v1
    file: door-expert-v1.hdf5
    bytes: 536056678
    sha256: "66df4cd4e0a1e0b72ea72653ce088e29ecbfa99bac3cd2b52e64092e9a0aaab4"

# AntMaze's episodes end as CORL's DT ends them, at the goal or at a timeout. The checksum of
# antmaze-umaze is in docs/server_runbook.md of github.com/bright-moon-67/AC-MPC, and a second
# project's download record agrees and gives the size. Those of the medium maze are in the notes of
# github.com/Lingjie-wang/DT-EXP. None was found for the other three, whose sizes are estimates from
# their v0 files.
antmaze-umaze:
  env: antmaze-umaze
  source:
    kind: d4rl
    dataset: antmaze-umaze-v2
    folder: ant_maze_v2
    file: Ant_maze_u-maze_noisy_multistart_False_multigoal_False_sparse_fixed.hdf5
    ends: [terminals, timeouts]
    bytes: 232532949
    sha256: "5ef15257771c50ef4d23c7de001750e96c8bb5d9b6a5e4a821dcfb3065fbd130"
antmaze-umaze-diverse:
  env: antmaze-umaze
  source:
    kind: d4rl
    dataset: antmaze-umaze-diverse-v2
    folder: ant_maze_v2
    file: Ant_maze_u-maze_noisy_multistart_True_multigoal_True_sparse_fixed.hdf5
    ends: [terminals, timeouts]
    bytes: 231000000
antmaze-medium-play:
  env: antmaze-medium
  source:
    kind: d4rl
    dataset: antmaze-medium-play-v2
    folder: ant_maze_v2
    file: Ant_maze_big-maze_noisy_multistart_True_multigoal_False_sparse_fixed.hdf5
    ends: [terminals, timeouts]
    bytes: 231110764
    expected_sha256: "c9fec1c1daad97c71d61bd47f4ccc9f74faa855b8a2d2e8107d5378018827e5b"
antmaze-medium-diverse:
  env: antmaze-medium
  source:
    kind: d4rl
    dataset: antmaze-medium-diverse-v2
    folder: ant_maze_v2
    file: Ant_maze_big-maze_noisy_multistart_True_multigoal_True_sparse_fixed.hdf5
    ends: [terminals, timeouts]
    bytes: 231095166
    expected_sha256: "ad9dcbac05d1f8744a7a216083f513662f43f64f28a4a5eb225e9811902dfae7"
antmaze-large-play:
  env: antmaze-large
  source:
    kind: d4rl
    dataset: antmaze-large-play-v2
    folder: ant_maze_v2
    file: Ant_maze_hardest-maze_noisy_multistart_True_multigoal_False_sparse_fixed.hdf5
    ends: [terminals, timeouts]
    bytes: 231000000
antmaze-large-diverse:
  env: antmaze-large
  source:
    kind: d4rl
    dataset: antmaze-large-diverse-v2
    folder: ant_maze_v2
    file: Ant_maze_hardest-maze_noisy_multistart_True_multigoal_True_sparse_fixed.hdf5
    ends: [terminals, timeouts]
    bytes: 231000000

# Replicas, as in replicas.yaml.
ant-medium-replica:
  env: ant
  source:
    kind: replica
    replica_of: ant-medium
    steps: 1000000
    path: ant_medium-v2.hdf5
    sha256: "0c966f76cdb9af00a720194b9645b437f68f3a72790de5595cd4136e08c463d7"
    download: {folder: d4rl_mujoco_ant, bytes: 1213867}
door-expert-replica:
  env: door
  paper_claims: false
  source:
    kind: replica
    replica_of: door-expert
    episodes: 5000
    path: door-expert-v1.hdf5
    sha256: "6887d952d61891387d79746e6bd92fdf3827a0e6f60fdebf593bbec2f28f7171"
    download: {folder: d4rl_adroit_door, bytes: 298926}

# The other games of RL Unplugged, as in dqn-replay.yaml.
alien-dqn: {env: alien, source: &dqn {kind: rl-unplugged, run: 1, steps: 500000}}
amidar-dqn: {env: amidar, source: *dqn}
assault-dqn: {env: assault, source: *dqn}
asterix-dqn: {env: asterix, source: *dqn}
atlantis-dqn: {env: atlantis, source: *dqn}
bankheist-dqn: {env: bankheist, source: *dqn}
battlezone-dqn: {env: battlezone, source: *dqn}
beamrider-dqn: {env: beamrider, source: *dqn}
boxing-dqn: {env: boxing, source: *dqn}
carnival-dqn: {env: carnival, source: *dqn}
centipede-dqn: {env: centipede, source: *dqn}
choppercommand-dqn: {env: choppercommand, source: *dqn}
crazyclimber-dqn: {env: crazyclimber, source: *dqn}
demonattack-dqn: {env: demonattack, source: *dqn}
doubledunk-dqn: {env: doubledunk, source: *dqn}
enduro-dqn: {env: enduro, source: *dqn}
fishingderby-dqn: {env: fishingderby, source: *dqn}
freeway-dqn: {env: freeway, source: *dqn}
frostbite-dqn: {env: frostbite, source: *dqn}
gopher-dqn: {env: gopher, source: *dqn}
gravitar-dqn: {env: gravitar, source: *dqn}
hero-dqn: {env: hero, source: *dqn}
icehockey-dqn: {env: icehockey, source: *dqn}
jamesbond-dqn: {env: jamesbond, source: *dqn}
kangaroo-dqn: {env: kangaroo, source: *dqn}
krull-dqn: {env: krull, source: *dqn}
kungfumaster-dqn: {env: kungfumaster, source: *dqn}
mspacman-dqn: {env: mspacman, source: *dqn}
namethisgame-dqn: {env: namethisgame, source: *dqn}
phoenix-dqn: {env: phoenix, source: *dqn}
pooyan-dqn: {env: pooyan, source: *dqn}
riverraid-dqn: {env: riverraid, source: *dqn}
roadrunner-dqn: {env: roadrunner, source: *dqn}
robotank-dqn: {env: robotank, source: *dqn}
spaceinvaders-dqn: {env: spaceinvaders, source: *dqn}
stargunner-dqn: {env: stargunner, source: *dqn}
timepilot-dqn: {env: timepilot, source: *dqn}
upndown-dqn: {env: upndown, source: *dqn}
videopinball-dqn: {env: videopinball, source: *dqn}
wizardofwor-dqn: {env: wizardofwor, source: *dqn}
yarsrevenge-dqn: {env: yarsrevenge, source: *dqn}
zaxxon-dqn: {env: zaxxon, source: *dqn}
