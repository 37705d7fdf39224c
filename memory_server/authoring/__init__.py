"""Help for people who write a memory class."""
