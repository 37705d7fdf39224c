"""The tool `write`."""
