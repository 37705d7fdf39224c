"""What faces other programs."""
