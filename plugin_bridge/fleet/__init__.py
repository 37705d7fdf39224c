"""Gateways that report by heartbeat, and the signed commands that they collect."""
