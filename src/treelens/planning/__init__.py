"""From a config to the jobs of a study. Each method's section adds its own through a `Planner`."""
