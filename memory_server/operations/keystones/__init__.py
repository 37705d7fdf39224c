"""Keystones: the standing rules that a tenant lays down for its agents."""
