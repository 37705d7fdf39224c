"""Fits the default ranker, and measures it. Run it as `python -m baselines.fit`."""
