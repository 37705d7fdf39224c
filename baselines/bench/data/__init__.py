"""Load a labelled data set from a path or by name, and choose the part to run."""

import hashlib
import random
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Literal

from baselines.bench.cache import cache_folder
from baselines.bench.data.download import SOURCES, download
from baselines.bench.data.files import SAMPLE, holds_data, read
from baselines.bench.data.published import ADVERSARIAL
from baselines.bench.data.records import Conversation, Dataset, Message, Question
from memory_server.api import SetupError, load_plugins

__all__ = ["Conversation", "Dataset", "Message", "Question", "Split", "load"]

Split = Literal["unseen", "fit", "report", "all"]


def load(
    data: str | Path | Dataset,
    split: Split = "all",
    cache: Path | None = None,
    *,
    categories: Collection[str] = (),
    limit: int | None = None,
    questions: int | None = None,
    seed: int = 0,
    distractors: int = 10,
) -> Dataset:
    """Load a part of a data set. `fit` is the first half of the conversations, `report` the second,
    and `unseen` all that the default ranker was not fitted on. `questions` are drawn at random."""
    whole = (
        data if isinstance(data, Dataset) else _find(str(data), cache_folder(cache), distractors)
    )
    name, every, notes = whole.name, whole.conversations, list(whole.notes)
    chats = {
        "unseen": [chat for chat in every if not chat.fitted_on],
        "fit": every[: len(every) // 2],
        "report": every[len(every) // 2 :],
        "all": every,
    }[split]
    if split == "unseen" and len(chats) == len(every):
        split = "all"

    known = {question.category for chat in every for question in chat.questions}
    wanted = known if "all" in categories else known & set(categories)
    if not categories:
        wanted = known - {ADVERSARIAL} if whole.protocol == "LoCoMo" else known
    elif not wanted:
        raise SetupError(f"The categories of {name} are {', '.join(sorted(known))}")
    if left_out := sorted(known - wanted):
        notes.append(f"Left out of {name}: {', '.join(left_out)} questions.")

    chats = _keep(chats, [q.category in wanted for chat in chats for q in chat.questions])[:limit]
    if not chats:
        raise SetupError(f"{name} has no questions in the split {split!r}; see --split")
    if len(chats) < len(every):
        why = " (none that hybrid_memory was fitted on)" if split == "unseen" else ""
        notes.append(
            f"These are {len(chats):,} of the {len(every):,} conversations of {name}{why}, so the "
            "figures do not compare with those published for the whole set."
        )
    count = sum(len(chat.questions) for chat in chats)
    if questions and questions < count:
        drawn = set(random.Random(seed).sample(range(count), questions))
        chats = _keep(chats, [number in drawn for number in range(count)])
        notes.append(f"{questions:,} of {count:,} questions of {name} were drawn at random.")
    sha256 = whole.sha256 or hashlib.sha256(repr(every).encode()).hexdigest()
    return replace(whole, conversations=chats, split=split, notes=tuple(notes), sha256=sha256)


def _keep(chats: list[Conversation], marks: list[bool]) -> list[Conversation]:
    """The conversations that have a marked question, with those questions alone."""
    mark = iter(marks)
    kept = (replace(c, questions=[q for q in c.questions if next(mark)]) for c in chats)
    return [chat for chat in kept if chat.questions]


def _find(data: str, cache: Path, distractors: int) -> Dataset:
    path, name = Path(data).expanduser(), data.lower()
    added = {
        k.lower(): v for each in load_plugins().hook.memdock_datasets() for k, v in each.items()
    }
    known = ["sample", *SOURCES, *added]
    # A folder that only shares a known name, such as an earlier run's output, is not the data.
    if path.is_file() or (path.is_dir() and (name not in known or holds_data(path))):
        return read(path, distractors)
    if name not in known:
        raise SetupError(f"{data} is no file, and not one of: {', '.join(known)}")
    folder = cache / "datasets" / name
    if name in added:
        dataset: Dataset = resolve_name(added[name])(folder)
        return dataset
    return read(SAMPLE if name == "sample" else download(SOURCES[name], folder), distractors)
