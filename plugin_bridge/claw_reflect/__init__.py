"""claw-reflect's routes, where their shapes differ from our own."""
