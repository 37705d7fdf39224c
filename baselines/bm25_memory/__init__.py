"""Okapi BM25 on plain words, with optional LLM compression."""
