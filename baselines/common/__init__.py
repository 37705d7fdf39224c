"""What the four baseline stores share."""
