"""Text to vectors, by a local ONNX model or an OpenAI-compatible endpoint."""

from memory_server.embedding.embedder import Embedder
from memory_server.embedding.model import EmbeddingSettings, Encoded

__all__ = ["Embedder", "EmbeddingSettings", "Encoded"]
