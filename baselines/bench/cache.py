"""Where downloads, LLM replies and prepared corpora are kept between runs."""

from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(chosen: Path | None) -> Path:
    return (chosen or user_cache_path("memdock", False)).expanduser().resolve()
