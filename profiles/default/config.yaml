# Snakemake applies this to every run.

# Each output's provenance record says whether it is current. Snakemake's other triggers rely on notes under
# .snakemake, which do not move with a results folder.
rerun-triggers: mtime
rerun-incomplete: true
# treelens locks the results folder itself, in a way that a killed run cannot leave behind.
nolock: true
scheduler: greedy
quiet: rules
