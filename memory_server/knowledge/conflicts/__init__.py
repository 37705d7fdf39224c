"""Memories that repeat, contradict or replace one another."""
