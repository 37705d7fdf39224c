"""The env file and the data folder. Light to import, so that the CLI starts quickly."""

import os
from pathlib import Path

from dotenv import load_dotenv
from platformdirs import user_data_path

from memory_server.errors import SetupError


def load_env_file(path: Path | None) -> None:
    """Add the file's variables to the environment, where those already set win."""
    if path is not None and not path.is_file():
        raise SetupError(f"There is no env file at {path}")
    path = path or Path(".env")
    try:
        load_dotenv(path, encoding="utf-8-sig")
    except ValueError:
        raise SetupError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def data_dir() -> Path:
    chosen = os.environ.get("MEMORY_DATA_DIR", "").strip()
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("memdock", False)
