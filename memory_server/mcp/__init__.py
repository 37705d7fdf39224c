"""The tools over the Model Context Protocol: Streamable HTTP, and a stdio launcher for it."""
