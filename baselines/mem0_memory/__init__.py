"""The mem0ai package, with the shared embedder and LLM."""
