"""Show a run's results, and write them to its output folder."""

from collections.abc import Sequence
from pathlib import Path

import orjson
from rich.console import Console
from rich.text import Text

from baselines.bench.report import page, text
from baselines.bench.report.tables import across, build_tables, notes
from baselines.bench.results import Results


def describe(results: Results) -> str:
    data, settings = results.data, results.settings
    split = "" if data["split"] == "all" else f", {data['split']} split"
    credit = data["credit"] and f" ({data['credit']})"
    return (
        f"{data['name']}{credit}{split}: {len(results.questions):,} questions about "
        f"{data['messages']:,} messages. Top {settings['k']} within "
        f"{settings['max_chars']:,} characters. Embedder: {settings['embedder']}. "
        f"LLM: {settings['llm'] or 'none'}."
    )


def print_report(results: Results, console: Console) -> None:
    console.print(Text(describe(results)), end="\n\n")
    for table in build_tables(results):
        console.print(text.terminal(table, console.width), "")
    console.print(Text("\n".join(notes(results)), "dim"))


def write_report(results: Results, folder: Path) -> None:
    tables, about, remarks = build_tables(results), describe(results), notes(results)
    markdown = [text.markdown_text(about), *map(text.markdown, tables)]
    markdown += map(text.markdown_text, remarks)
    latex = text.latex(tables, " ".join([about, *remarks]), results.data["name"])
    (folder / "results.json").write_bytes(orjson.dumps(results, option=orjson.OPT_INDENT_2))
    for name, content in (
        ("results.md", "\n\n".join(markdown)),
        ("results.tex", latex),
        ("report.html", page.render(results, tables, remarks)),
    ):
        (folder / name).write_text(content + "\n", encoding="utf-8")


def report_across(runs: Sequence[Results], folder: Path, console: Console) -> None:
    table = across(runs)
    console.print(text.terminal(table, console.width))
    (folder / "summary.md").write_text(text.markdown(table) + "\n", encoding="utf-8")
    (folder / "summary.tex").write_text(text.latex([table], "", "") + "\n", encoding="utf-8")
