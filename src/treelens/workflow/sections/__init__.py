"""One module for each section of the config: it adds that section's jobs to a study."""
