"""Taking data out and putting it back: export, backup, and moving to PostgreSQL."""
