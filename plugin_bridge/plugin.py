"""Registers what faces other programs."""
