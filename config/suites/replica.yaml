description: nine of the paper's tasks at the paper's size, on replicas of their data
extends: paper  # a replica gets the overrides of the task that it stands for
tasks:
  - hopper-medium-replica
  - halfcheetah-medium-replica
  - walker2d-medium-replica
  - hopper-medium-replay-replica
  - halfcheetah-medium-replay-replica
  - walker2d-medium-replay-replica
  - pen-mixture-replica
  - hammer-mixture-replica
  - relocate-mixture-replica
# The paper's six, then the authors' code and its control.
methods: [dt, dt-rot, dt-prod, condt-no-prod, condt-rcrl, condt, condt-released, dt-mlp]
