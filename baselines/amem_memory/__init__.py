"""A-Mem: agentic notes that link to and rewrite each other (arXiv 2502.12110)."""
