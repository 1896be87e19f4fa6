"""What planning and running share: the kinds of job, their settings, and one job as each side sees it."""
