"""The typed records that everything passes around. Nothing here imports a numerical library."""
