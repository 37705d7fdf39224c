"""The OpenClaw plugin, its server side and its set-up."""
