"""The command."""

from typing import Annotated, Literal

import typer

from baselines.bench.cache import cache_folder
from memory_server.cli.common import print_json


def bench_reflection(
    data: Annotated[str, typer.Argument(help="A data set as for `bench`, or `none`.")] = "locomo",
    split: Literal["fit", "report"] = "report",
    nights: Annotated[int, typer.Option(min=0, help="Nights of maintenance to simulate.")] = 365,
) -> None:
    """Measure recall before and after reflection, on changed facts and over a year."""
    from baselines.bench.data import load
    from baselines.bench.reflection.measure import a_year_on, changed_facts

    cache = cache_folder(None)
    chats = [] if data == "none" else load(data, split, cache).conversations
    facts = changed_facts(split, cache)
    if split == "report":  # so that nobody tunes on them
        for check in facts.values():
            del check["missed"]
    year = {"a year on": a_year_on(chats, nights, cache)} if chats else {}
    print_json({"split": split, "changed facts": facts, **year})
