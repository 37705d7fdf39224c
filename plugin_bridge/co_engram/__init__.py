"""What Co-Engram offers and no other tool covers."""
