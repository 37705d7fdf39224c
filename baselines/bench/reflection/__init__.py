"""What reflection does to recall: `memdock bench-reflection`."""
