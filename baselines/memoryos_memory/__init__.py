"""MemoryOS: short-, mid- and long-term tiers (arXiv 2506.06326)."""
