"""What memories say: their entities, triples, repeats and conflicts."""
