"""The `memdock` command. Its modules import the host only inside commands, to start quickly."""
