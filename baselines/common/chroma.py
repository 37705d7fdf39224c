"""Vector index folders. They are rebuilt from a store's state whenever they differ from it."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from memory_server.embedding import Embedder
from memory_server.errors import Unavailable

BATCH = 256


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def index_folder(data_dir: Path, embedder: Embedder, variant: str = "") -> Path:
    """The folder for this embedder's vectors. Those of any other are deleted."""
    if not embedder.identity:
        raise Unavailable(embedder.problem or "The embedding model is loading")
    folder = data_dir / f"index-{digest(embedder.identity + variant)}"
    for other in set(data_dir.glob("index-*")) - {folder}:
        shutil.rmtree(other)
    return folder


def open_chroma(folder: Path) -> Any:
    import chromadb

    # Naming the implementation keeps another program's CHROMA_* variables from redirecting it.
    settings = chromadb.config.Settings(
        anonymized_telemetry=False, chroma_api_impl="chromadb.api.rust.RustBindingsAPI"
    )
    return chromadb.PersistentClient(folder, settings)


def blank_unwritten_vectors(folder: Path) -> None:
    """Until it first saves an index, Chroma fills its files with uninitialised process memory,
    which can hold any audience's text."""
    for path in (*folder.glob("*/data_level0.bin"), *folder.glob("*/length.bin")):
        if not path.with_name("index_metadata.pickle").exists():
            held = path.read_bytes()
            if held != (zeros := bytes(len(held))):
                with path.open("r+b") as file:
                    file.write(zeros)
