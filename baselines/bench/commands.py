"""`memdock bench`, `compare` and `bench-reflection`. Heavy imports wait until a command runs."""

import sys
from pathlib import Path
from typing import Any, Literal

import click

from baselines.bench.cache import cache_folder
from memory_server.api import SetupError
from memory_server.api.cli import options, print_json

cache_option = click.option(
    "--cache", type=options.PATH, help="Where to keep what is costly. Defaults to the user's cache."
)
out_option = click.option(
    "--out", type=options.PATH, default="bench-results", help="For the results."
)


@click.command()
@click.argument(
    "data",
    nargs=-1,
    help="Paths, or locomo, beam, beam-500k, longmemeval, memdaily, prefeval, lives, sample.",
)
@click.option("--stores", help="Names or .py files, with commas. Defaults to all built in.")
@out_option
@click.option(
    "--split",
    type=click.Choice(["unseen", "fit", "report", "all"]),
    default="unseen",
    help="Conversations: those that no store was fitted on, the first half, the second, or all.",
)
@click.option("--limit", type=click.IntRange(1), help="Most conversations.")
@click.option("--questions", type=click.IntRange(1), help="Most questions, drawn at random.")
@click.option("--categories", help="Kinds of question to ask, with commas; or all.")
@click.option("--distractors", type=click.IntRange(0), default=10, help="Exchanges, for PrefEval.")
@click.option("--sweep", multiple=True, metavar="NAME=A,B", help="Values to try of a parameter.")
@click.option("--top-k", "-k", type=click.IntRange(1, 200), default=10, help="Items asked.")
@click.option("--max-chars", type=click.IntRange(200, 10**6), default=4000, help="Context budget.")
@click.option("--batch", type=click.IntRange(1, 20_000), default=2, help="Messages in each write.")
@click.option("--llm/--no-llm", default=True, help="Use a configured LLM.")
@click.option("--answers/--no-answers", default=True, help="With an LLM, answer and judge too.")
@click.option(
    "--full-context/--no-full-context", default=True, help="Answer from all messages too."
)
@click.option("--repeats", type=click.IntRange(1), default=1, help="Runs, each with new replies.")
@click.option("--temperature", type=click.FloatRange(0, 2), default=0, help="Of the answers.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the bootstrap and --questions.")
@click.option("--resume", is_flag=True, help="Keep what is in --out, and do only what it lacks.")
@click.option("--saved", type=options.PATH, multiple=True, help="Take the rows of this run too.")
@click.option("--against", help="The row that the others are compared with. Else the first.")
@click.option("--columns", help="The metrics to sum up and test, with commas.")
@cache_option
@click.option("--yes", is_flag=True, help="Spend LLM calls without asking.")
def bench(data: tuple[str, ...], stores: str | None, sweep: tuple[str, ...], **chosen: Any) -> None:
    """Compare stores on labelled conversations."""
    from baselines.bench.experiment import run_experiment
    from baselines.bench.lives import find_lives, report_lives
    from baselines.bench.options import Options
    from baselines.bench.report import print_reports
    from memory_server.api import comma_list

    named = comma_list(stores or "")
    if lives := find_lives(data):
        cache, out = cache_folder(chosen["cache"]), make_folder(chosen["out"])
        report_lives(lives[: chosen["limit"]], named or ["hybrid_memory"], cache, out)
        return
    values = {name: comma_list(text) for name, _, text in (each.partition("=") for each in sweep)}
    if not all(values.values()):
        raise SetupError("Give --sweep a parameter and its values, as in --sweep window=1,2,4")
    chosen |= {name: comma_list(chosen[name] or "") for name in ("categories", "columns")}
    runs = run_experiment(named, data or ["sample"], Options(sweep=values, **chosen))
    print_reports(runs)
    print(f"Tables and report.html: {chosen['out']}")
    if failed := [row.name for run in runs for row in run.rows if row.withheld]:
        raise SetupError(
            f"Figures of {', '.join(dict.fromkeys(failed))} failed; see the notes above"
        )


@click.command()
@click.argument("question")
@options.namespace
@options.top_k
@options.as_json
@options.tenant
def compare(question: str, as_json: bool, tenant: str, **asked: Any) -> None:
    """Ask the active store and its shadows, and show their results side by side."""
    from baselines.bench.compare import ask_all, print_side_by_side

    replies = ask_all(query=question, tenant_id=tenant, **asked)
    (print_json if as_json else print_side_by_side)(replies)
    if len(replies) == 1:
        print("Only one store runs. Name others in MEMORY_SHADOW_STORES.", file=sys.stderr)


@click.command()
@click.argument("data", default="locomo", help="A data set as for `bench`, or `none`.")
@click.option("--split", type=click.Choice(["fit", "report"]), default="report")
@click.option("--nights", type=click.IntRange(0), default=365, help="Of maintenance, to simulate.")
def bench_reflection(data: str, split: Literal["fit", "report"], nights: int) -> None:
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


def make_folder(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder
