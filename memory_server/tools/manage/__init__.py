"""The tool `manage`: one memory's edits, history and links."""
