description: short runs of the baseline rules on replicas, to check them against CORL's scores
extends: baselines
tasks:
  - halfcheetah-medium-replica
  - hopper-medium-replica
  - walker2d-medium-replica
  - pen-mixture-replica
  - hammer-mixture-replica
  - relocate-mixture-replica
methods: [mlp-bc, mlp-bc-10, rvs, td3-bc, cql, iql]
seeds: [0]

# Each length was fixed from the rule's speed on one core, before any score was seen.
# Only the runs in the table of docs/baselines.md have been done.
overrides:
  mlp-bc: {options: {step_factor: 1}}
  mlp-bc-10: {options: {step_factor: 1}}
  rvs: {options: {epoch_factor: 0.00005}}  # 5 epochs
  td3-bc: {options: {step_factor: 0.5}}
  cql: {options: {step_factor: 0.05}}
  iql: {options: {step_factor: 2.5}}  # as in replica-iql
