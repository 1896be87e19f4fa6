"""From a config to the jobs that Snakemake runs."""
