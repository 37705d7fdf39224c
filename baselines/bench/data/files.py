"""Reading a file or a folder, whose format is told from its content."""

import gzip
import hashlib
import json
import re
import zlib
from dataclasses import replace
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from baselines.bench.data import published
from baselines.bench.data.download import BEAM_PROBES, PREFEVAL_EXPLICIT, PREFEVAL_TURNS
from baselines.bench.data.jsonl import read_jsonl
from baselines.bench.data.records import Conversation, Dataset
from memory_server.api import SetupError

SAMPLE = Path(__file__).with_name("sample.jsonl")


class Published(NamedTuple):
    protocol: str
    credit: str
    size: dict[str, int]


_BEAM = "Tavakoli et al., arXiv 2510.27246"
_PREFEVAL = Published("PrefEval", "Zhao et al., ICLR 2025; CC BY-NC 4.0", {"topics": 20})
PUBLISHED = {
    "LoCoMo": Published(
        "LoCoMo",
        "Maharana et al., ACL 2024; CC BY-NC 4.0",
        {"conversations": 10, "questions": 1986, "messages": 5882},
    ),
    "BEAM": Published("BEAM", _BEAM, {"conversations": 20, "questions": 400}),
    "BEAM 500K": Published("BEAM", _BEAM, {"conversations": 35, "questions": 700}),
    "BEAM 1M": Published("BEAM", _BEAM, {"conversations": 35, "questions": 700}),
    "LongMemEval": Published("LongMemEval", "Wu et al., arXiv 2410.10813", {"questions": 500}),
    "MemDaily": Published("MemDaily", "Zhang et al., MemSim, 2024", {"questions": 2954}),
    **dict.fromkeys(("PrefEval", "PrefEval choices", "PrefEval personas"), _PREFEVAL),
}


def read(path: Path, distractors: int) -> Dataset:
    reader = _Reader(distractors)
    try:
        dataset = reader.folder(path) if path.is_dir() else reader.file(path)
    except KeyError as error:
        raise SetupError(f"{reader.current} lacks the field {error}") from None
    except UnicodeError:
        raise SetupError(f"{reader.current} is not UTF-8 text; save it as UTF-8") from None
    except (
        *(OSError, EOFError, zlib.error, RecursionError),
        *(ValueError, TypeError, AttributeError, IndexError),
    ) as error:
        raise SetupError(f"Cannot read {reader.current}: {error}") from None
    return replace(dataset, sha256=reader.digest.hexdigest())


def holds_data(folder: Path) -> bool:
    return bool(_chat_folders(folder) or _json_files(folder))


def _chat_folders(folder: Path) -> list[Path]:
    chats = [*folder.glob("chat.json"), *folder.glob("*/chat.json")]
    return sorted((chat.parent for chat in chats), key=lambda chat: (len(chat.name), chat.name))


def _json_files(folder: Path) -> list[Path]:
    if (folder / PREFEVAL_EXPLICIT).is_dir():
        folder /= PREFEVAL_EXPLICIT
    return sorted(file for file in folder.glob("*.json*") if file.name != "results.json")


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _published(name: str, chats: list[Conversation], notes: tuple[str, ...] = ()) -> Dataset:
    known, questions = PUBLISHED[name], [q for chat in chats for q in chat.questions]
    size = {
        "conversations": len(chats),
        "questions": len(questions),
        "messages": sum(len(chat.messages) for chat in chats),
        "topics": len({question.category for question in questions}),
    }
    if other := [f"{size[u]:,} {u}, not {n:,}" for u, n in known.size.items() if size[u] != n]:
        notes += (f"This copy is not the whole of {name}: it has {other[0]}.",)
    return Dataset(name, chats, known.credit, known.protocol, notes=notes)


class _Reader:
    """Reads a data set's files, and keeps a checksum of all that it has read."""

    def __init__(self, distractors: int) -> None:
        self.digest = hashlib.sha256()
        self.current = Path()
        self.distractors = distractors

    def text(self, path: Path) -> str:
        self.current = path
        content = path.read_bytes()
        if path.suffix == ".gz":
            content = gzip.decompress(content)
        self.digest.update(content)
        return content.decode("utf-8-sig")

    def folder(self, path: Path) -> Dataset:
        if chats := _chat_folders(path):
            return self._beam(chats)
        parts = [self.file(file) for file in _json_files(path)]
        if len(names := {part.name for part in parts}) != 1 or not names <= set(PUBLISHED):
            raise SetupError(
                f"{path} is a folder, but holds neither BEAM's chats (1/chat.json) "
                "nor the files of one published set"
            )
        chats_of_all = [chat for part in parts for chat in part.conversations]
        return self._named(parts[0].name, chats_of_all)

    def file(self, path: Path) -> Dataset:
        text = self.text(path)
        if re.match(r'\s*\{\s*"\w+":\s*\{', text):
            chats = (
                published.memdaily(category, scenario, trajectories)
                for category, scenarios in json.loads(text).items()
                for scenario, trajectories in scenarios.items()
            )
            return self._named("MemDaily", list(chain(*chats)))
        if text.lstrip().startswith("["):
            return self._named(*self._entries(path, json.loads(text)))
        if path == SAMPLE:
            credit = "model-written and model-labelled; too small to rank stores by"
            return Dataset("Memdock sample", read_jsonl(text, str(path)), credit)
        return Dataset(_stem(path), read_jsonl(text, str(path)))

    def _named(self, name: str, chats: list[Conversation]) -> Dataset:
        note = f"In {name}, {self.distractors} unrelated exchanges follow each preference."
        return _published(name, chats, (note,) if name.startswith("PrefEval") else ())

    def _entries(self, path: Path, entries: list[Any]) -> tuple[str, list[Conversation]]:
        first = entries[0] if entries else {}
        if "qa" in first:
            return "LoCoMo", [published.locomo(entry) for entry in entries]
        if "haystack_sessions" in first:
            return "LongMemEval", [published.longmemeval(entry) for entry in entries]
        if "message_list" in first:
            category, _, scenario = re.sub(r"^\d+_", "", _stem(path)).rpartition("_")
            return "MemDaily", list(published.memdaily(category or scenario, scenario, entries))
        if "preference" in first:
            choices = " choices" if "conversation" in first else ""
            form = " personas" if "persona" in first else choices
            topic, turns = _stem(path), self._unrelated_turns(path)
            chats = [published.prefeval(topic, n, case, turns) for n, case in enumerate(entries)]
            return f"PrefEval{form}", chats
        raise SetupError(
            f"{path} is a JSON list, but none of LoCoMo, LongMemEval, MemDaily and PrefEval. "
            "Give BEAM as its folder, and your own data as JSONL, one object on each line."
        )

    def _unrelated_turns(self, topic: Path) -> list[Any]:
        files = (folder / PREFEVAL_TURNS for folder in topic.resolve().parents[:3])
        if not (file := next(filter(Path.is_file, files), None)):
            raise SetupError(f"{topic} needs PrefEval's {PREFEVAL_TURNS}, beside it or above it")
        turns = [turn for chat in json.loads(self.text(file)) for turn in chat["conversation"]]
        if len(turns) < 2 * self.distractors:
            raise SetupError(f"{file} has only {len(turns) // 2} exchanges; see --distractors")
        self.current = topic
        return turns[: 2 * self.distractors]

    def _beam(self, folders: list[Path]) -> Dataset:
        chats = [
            published.beam(
                folder.name,
                json.loads(self.text(folder / "chat.json")),
                json.loads(self.text(folder / BEAM_PROBES)),
            )
            for folder in folders
        ]
        chars = median(sum(len(m.content) for m in chat.messages) for chat in chats)
        name = "BEAM" if chars < 1.2e6 else "BEAM 500K" if chars < 3e6 else "BEAM 1M"
        return _published(name, chats)
