# snakemake --profile profiles/slurm all --config suite=paper
# docs/running.md says how to name a partition or an account, and how to change a request.
executor: slurm
jobs: 64
local-cores: 2  # for datasets and the report, which stay on the login node
latency-wait: 60
retries: 2  # training carries on from its saved state, so a run may outlast its time request
slurm-requeue: true
slurm-pass-command-as-script: true  # or else a second shell reads paths that hold $ or `

default-resources:  # for baseline rules that ask for nothing, which get no GPU
  mem_mb: 8000
  runtime: 240
set-resources:  # train and evaluate work out their own, from the run
  mlp_bc: &baseline {gpu: 1, tasks: 1, mem_mb: 12000, runtime: 480}
  mlp_bc_10: *baseline
  rvs: *baseline
  td3_bc: *baseline
  cql: *baseline
  iql: *baseline

# As in the default profile, which this one replaces when named by --workflow-profile.
rerun-incomplete: true
rerun-triggers: [mtime]
show-failed-logs: true
quiet: [host]
keep-going: true
scheduler: greedy
