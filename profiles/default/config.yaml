# Snakemake applies this to every run.

# Each output's provenance record says whether it is current (see docs/provenance.md). Snakemake's other triggers
# rely on notes under .snakemake, which do not move with a results folder.
rerun-triggers: mtime
rerun-incomplete: true
scheduler: greedy
quiet: rules
