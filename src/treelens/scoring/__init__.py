"""What every scorer is given and gives back, and the checks around it."""
