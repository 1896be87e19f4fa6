# Use with `--profile profiles/slurm`. Partitions, the account and the GPU model go under `cluster` in the study's config.
executor: slurm
jobs: 100
# The submit host only fetches and plans.
local-cores: 2
# Each attempt asks for more memory and time. A job that SLURM requeues, or that is preempted, uses up no attempt.
retries: 2
keep-going: true
latency-wait: 60

# Unlike sacct, squeue needs no accounting database.
slurm-status-command: squeue

# Other jobs travel in batches.
groups:
  aggregate: summary
  report: summary
