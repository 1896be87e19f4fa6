# Use with `--profile profiles/slurm`. Partitions, the account and the GPU model go under `cluster` in the study's config.
executor: slurm
jobs: 100
# The submit host only fetches and plans.
local-cores: 2
# Each attempt asks for more memory and time.
retries: 2
# After a lost node Snakemake submits the job again. Were SLURM to requeue it as well, two copies could run.
slurm-no-requeue: true
keep-going: true
latency-wait: 60

# Unlike sacct, squeue needs no accounting database, and reports a cancelled job as such.
slurm-status-command: squeue

# A job on the queue costs seconds, and these take seconds, so they travel together.
groups:
  score_baseline: light
  score_light: light
  merge_shards: light
  decode: light
  evaluate: light
  aggregate: summary
  report: summary
group-components:
  light: 4
