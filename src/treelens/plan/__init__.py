"""What methods declare, and from a config to the jobs of a study. Nothing here imports a numerical library."""
