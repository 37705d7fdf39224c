"""The speed benchmark: `memdock bench-speed`."""
