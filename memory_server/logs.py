"""Logging that holds no conversation text."""

import logging
import traceback
from pathlib import Path

from memory_server.errors import MemdockError

_OUR_PACKAGES = ("memory_server", "baselines", "plugin_bridge", "dashboard")


def configure_logging(level: str) -> None:
    """Libraries stay at WARNING whatever the level, as they log request bodies below it."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)


def describe(error: BaseException) -> str:
    """An error's kind and place. Only our own messages are shown: others may quote a memory."""
    if isinstance(error, MemdockError):
        return error.message
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[::-1])
    return f"{type(error).__name__} at {places}"
