# Each family of built-in environments is a domain, with an entry here and a module beside this file.
# The facts are here so that planning and reports need no simulator. See docs/development.md.

gym:
  title: Gym
  module: locomotion
  packages: [gymnasium, mujoco]
  references_from: D4RL  # its infos.py
  environments:
    hopper: {observations: 11, actions: 3, step_limit: 1000, random: -20.272305, expert: 3234.3}
    halfcheetah: {observations: 17, actions: 6, step_limit: 1000, random: -280.178953, expert: 12135.0}
    walker2d: {observations: 17, actions: 6, step_limit: 1000, random: 1.629008, expert: 4592.3}

adroit:
  title: Adroit
  module: adroit
  packages: [gymnasium, mujoco, gymnasium-robotics]
  references_from: D4RL
  environments:
    pen: {observations: 45, actions: 24, step_limit: 100, random: 96.262799, expert: 3076.8331017826877}
    hammer: {observations: 46, actions: 26, step_limit: 200, random: -274.856578, expert: 12794.134825156867}
    relocate: {observations: 39, actions: 30, step_limit: 200, random: -6.425911, expert: 4233.877797728884}
    door: {observations: 39, actions: 28, step_limit: 200, random: -56.512833, expert: 2880.5693087298737}

atari:
  title: Atari
  module: atari
  simulator: Atari
  packages: [gymnasium, ale-py]
  other_packages: [opencv-python-headless]
  references_from: Dopamine  # its normalization_utils.py; the expert is a human
  frames: true
  discrete: true
  clipped_rewards: true
  options: [sticky_actions, max_noops, resize]
  environments:
    breakout: {actions: 4, step_limit: 27000, random: 1.7, expert: 30.5}
    qbert: {actions: 6, step_limit: 27000, random: 163.9, expert: 13455.0}
    pong: {actions: 6, step_limit: 27000, random: -20.7, expert: 14.6, unit_rewards: true}
    seaquest: {actions: 18, step_limit: 27000, random: 68.4, expert: 42054.7}
