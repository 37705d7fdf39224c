"""The host's own operations."""
