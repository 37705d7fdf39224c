"""Serving operations over HTTP."""
