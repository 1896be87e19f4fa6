"""Which of a plan's jobs must run, and the adapter through which Snakemake runs them."""
