"""Caura's REST routes: its names and shapes over the host's tools."""
