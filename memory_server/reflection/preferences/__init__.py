"""What users prefer: read from their words, and settled from all that they have stated."""
