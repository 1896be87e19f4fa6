"""The work behind those commands that do more than call one function."""
