"""Fits and measures the network that knows a request to forget."""
