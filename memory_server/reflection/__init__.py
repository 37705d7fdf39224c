"""Maintenance that improves memory and never loses a fact."""
