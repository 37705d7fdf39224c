"""Reflection as durable jobs."""
