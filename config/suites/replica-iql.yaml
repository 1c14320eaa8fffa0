description: IQL on hopper's replica, for a quarter of its steps, to hold it against CORL's score
extends: replica
tasks: [hopper-medium-replica]
methods: [iql]
seeds: [0]
overrides:
  iql: {options: {step_factor: 2.5}}  # 250,000 steps; a million take about five hours on a CPU core
