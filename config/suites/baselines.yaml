description: DT and ConDT beside the usual baselines, on the paper's Gym and Adroit tasks
extends: paper  # and shares its runs of dt and condt
tasks:
  - hopper-medium
  - hopper-medium-replay
  - hopper-medium-expert
  - halfcheetah-medium
  - halfcheetah-medium-replay
  - halfcheetah-medium-expert
  - walker2d-medium
  - walker2d-medium-replay
  - walker2d-medium-expert
  - pen-mixture
  - hammer-mixture
  - relocate-mixture
methods: [dt, condt, mlp-bc, mlp-bc-10, rvs, td3-bc, cql, iql]

# A rule's length is a multiple of training.steps, which the paper halves in Adroit for its own
# methods. The baselines keep their published lengths.
overrides:
  adroit+mlp-bc: {training.steps: 100000}
  adroit+mlp-bc-10: {training.steps: 100000}
  adroit+rvs: {training.steps: 100000}
  adroit+td3-bc: {training.steps: 100000}
  adroit+cql: {training.steps: 100000}
  adroit+iql: {training.steps: 100000}
