"""`python -m scripts.fit_requests fit english`, and `… measure`."""

import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import click
import numpy as np

from baselines.bench.scratch import scratch_host
from memory_server.api import OWNER, Host
from memory_server.forgetting.request_reader import WEIGHTS, WORD, features_of
from memory_server.forgetting.requests import LONGEST_REQUEST
from memory_server.forgetting.words import Wording
from memory_server.search.facts.labels import FACT
from memory_server.search.facts.reader import BY_WORDS
from scripts.fit_facts.examples import read_messages
from scripts.fit_requests.examples import FITTED, HELD_OUT, Example, read_examples

ORDINARY, RAMBLING = 1200, 2500  # messages of the facts reader's examples


@click.group()
def main() -> None:
    """Both commands use the model that MEMORY_RETRIEVE_MODEL names."""


def _host() -> AbstractContextManager[Host]:
    return scratch_host("hybrid_memory", use_llm=False, cache=Path(tempfile.gettempdir()))


@main.command()
@click.argument("name", type=click.Choice(["english", "multilingual", BY_WORDS]))
def fit(name: str) -> None:
    """Fit the reader NAME."""
    from scripts.fit_requests.network import fit_network

    found, stating = [], random.Random(0).sample([*_ordinary()], ORDINARY)
    with _host() as host:
        embedder = None if name == BY_WORDS else host.embedder
        for each in (*read_examples(FITTED), *stating, *_rambling()):
            if not embedder or embedder.reads(each.text):
                encoded = embedder and embedder.encode([each.text])[0]
                found.append((each, features_of(each.text, Wording(each.fact).terms, encoded)))
        weights = {"fingerprint": embedder.fingerprint if embedder else np.zeros(1)}
    weights |= fit_network(found)
    halved = {key: value.astype(np.float16) for key, value in weights.items()}
    np.savez_compressed(WEIGHTS / f"{name}.npz", **halved)


def _ordinary() -> Iterator[Example]:
    """Yield messages that state a fact among other things, and so ask nothing about it."""
    for text, clauses, _ in read_messages("*/*"):
        ends = [*(clause.start for clause in clauses[1:]), len(text)]
        for clause, end in zip(clauses, ends, strict=True):
            if clause.labels[FACT] and len(clauses) > 1 and len(text) < 200:
                yield Example(False, "", text[clause.start : end], text, [])


def _rambling() -> Iterator[Example]:
    """Yield several messages as one, which shares a few words with a fact by chance."""
    chance, texts = random.Random(0), [text for text, _, _ in read_messages("*/*")]
    for start in chance.sample(range(len(texts)), RAMBLING):
        text = " ".join(texts[start : start + chance.randint(1, 5)])[:LONGEST_REQUEST]
        yield Example(False, "", " ".join(chance.choices(text.split(), k=5)), text, [])


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default=HELD_OUT)
def measure(folder: Path) -> None:
    """Store each fact, forget it, store the later message, and count what is hidden."""
    held: Counter[tuple[str, str]] = Counter()
    tried: Counter[tuple[str, str]] = Counter()
    with _host() as host:
        for number, example in enumerate(read_examples(folder)):
            language = "English" if example.language == "en" else "other"
            for what, holds in _outcomes(host, f"case-{number}", example):
                tried[language, what] += 1
                held[language, what] += holds
    for row, count in sorted(tried.items()):
        click.echo(f"{row[0]:8} {row[1]:28} {held[row]} of {count}")


def _outcomes(host: Host, namespace: str, example: Example) -> Iterator[tuple[str, bool]]:
    place = {"namespace": namespace}
    (fact,) = host.run("store", OWNER, place | {"messages": [{"content": example.fact}]})["ids"]
    host.run("forget", OWNER, place | {"id": fact})
    stored = host.run("store", OWNER, place | {"messages": [{"content": example.text}]})
    if not example.asks:
        yield "other messages that stay", "withheld" not in stored
        return
    yield "requests that are hidden", "withheld" in stored
    items = host.run("list_memories", OWNER, place)["items"]
    left = " ".join(word for item in items for word in WORD.findall(item["content"]))
    for start, end in example.news:
        yield "new parts that stay whole", " ".join(WORD.findall(example.text[start:end])) in left


if __name__ == "__main__":
    main()
