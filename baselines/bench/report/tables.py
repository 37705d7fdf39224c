"""The results as tables, built once for the terminal, Markdown, LaTeX and HTML."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from baselines.bench.answers import ANSWER_METRICS
from baselines.bench.bootstrap import Estimate
from baselines.bench.results import Figures, Results, Row
from baselines.bench.scoring import IN_BUDGET


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""
    bold: bool = False
    share: float | None = None  # 0 to 1, where the figure is a score


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""


Format = Callable[[Estimate, Sequence[Estimate]], Cell]  # a figure, and all of its column


def headline_metrics(results: Results) -> list[str]:
    wanted = (f"recall@{results.settings['k']}", ANSWER_METRICS[0])
    return [metric for metric in wanted if metric in results.rows[0].overall]


def build_tables(results: Results) -> list[Table]:
    k, first = results.settings["k"], results.rows[0]
    retrieval = [f"recall@{min(k, 5)}", f"recall@{k}", IN_BUDGET, f"nDCG@{k}", "MRR"]
    tables = [
        _overall("Retrieval", results.rows, list(dict.fromkeys(retrieval)), "with evidence"),
        _overall("Answers", results.rows, ANSWER_METRICS, "with a reference answer"),
        *(_by_category(results.rows, metric) for metric in headline_metrics(results)),
        _differences(results, [f"recall@{k}", IN_BUDGET, f"nDCG@{k}", *ANSWER_METRICS[:2]]),
        _grid("Cost", {row.label: row.cost for row in results.rows}, list(first.cost), _amount),
        _usage(results.rows),
    ]
    return [table for table in tables if table and table.rows and len(table.header) > 1]


def notes(results: Results) -> list[str]:
    """What a reader of any table has to know."""
    lines = [f"Brackets hold 95% bootstrap intervals (seed {results.seed})."]
    data = results.data
    name, used, every = data["name"], data["conversations"], data["conversations_in_all"]
    if used < every:
        why = " (none that hybrid_memory was fitted on)" * (data["split"] == "unseen")
        lines.append(
            f"These are {used} of the {every} conversations of {name}{why}, so the figures do "
            "not compare with those published for the whole set."
        )
    if name == "LoCoMo":
        lines.append("LoCoMo's adversarial questions (category 5) are left out.")
    if any(row.fitted for row in results.rows):
        lines.append(
            f"fitted on this data: the store's ranker learnt from some of these conversations of "
            f"{name}, so the figures favour it."
        )
    if any("no-llm" in (row.mode or "") for row in results.rows):
        lines.append(
            "no-llm: the store ran without its LLM steps, so this is not its paper's method."
        )
    if any(row.matched_by_text for row in results.rows):
        lines.append("by text: the store cites no messages, so they were sought in its text.")
    for row in results.rows:
        if row.refused:
            lines.append(f"{row.name} raised an error on {row.refused} messages, and lacks them.")
        if row.failed:
            cause = next(outcome.error for outcome in row.outcomes if outcome.error)
            count = f"{row.failed} of {len(row.outcomes)}"
            lines.append(f"{row.name} failed on {count} questions, which score zero: {cause}")
    return lines


def across(runs: Sequence[Results]) -> Table:
    """One line per store, with the headline figures of each data set."""
    rows: dict[str, Figures] = {}
    for results in runs:
        for row in results.rows:
            rows.setdefault(row.label, {}).update(
                (f"{results.data['name']} {metric}", row.overall[metric])
                for metric in headline_metrics(results)
                if metric in row.overall
            )
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    remarks = dict.fromkeys(note for results in runs for note in notes(results))
    return _grid("All data sets", rows, columns, _score, " ".join(remarks))


def _overall(title: str, rows: Sequence[Row], metrics: Sequence[str], kind: str) -> Table | None:
    scored = [row for row in rows if metrics[0] in row.overall]
    if not scored:
        return None
    note = f"{scored[0].overall[metrics[0]].n} questions {kind}."
    table = _grid(title, {row.label: row.overall for row in scored}, metrics, _score, note)
    table.header.append("failed")
    for cells, row in zip(table.rows, scored, strict=True):
        cells.append(Cell(str(row.failed), bold=row.failed > 0))
    return table


def _by_category(rows: Sequence[Row], metric: str) -> Table | None:
    """Categories run down the page, as a data set may have many."""
    rows = [row for row in rows if metric in row.overall]
    categories = [name for name, figures in rows[0].by_category.items() if metric in figures]
    cells = []
    for name in categories:
        figures = [row.by_category[name][metric] for row in rows]
        scores = [_score(figure, figures) for figure in figures]
        cells.append([Cell(f"{name} ({figures[0].n})"), *scores])
    title = f"{metric.capitalize()} by category"
    header = ["category", *(row.label for row in rows)]
    return Table(title, header, cells) if len(categories) > 1 else None


def _differences(results: Results, metrics: Sequence[str]) -> Table:
    first, labels = results.rows[0], {row.name: row.label for row in results.rows}
    figures = {labels[d.store]: d.figures for d in results.differences if d.other == first.name}
    note = "Paired by question. Bold where the interval excludes zero."
    shown = [metric for metric in metrics if metric in first.overall]
    return _grid(f"Difference from {first.label}", figures, shown, _difference, note)


def _usage(rows: Sequence[Row]) -> Table:
    counts = ("calls", "cached_calls", "input_tokens", "output_tokens", "failures")
    cells = [
        [Cell(f"{row.name}: {purpose}"), *(Cell(f"{usage[count]:,}") for count in counts)]
        for row in rows
        for purpose, usage in row.usage.items()
    ]
    header = ["store", *(count.replace("_", " ") for count in counts)]
    return Table("LLM use", header, cells, "Cached calls count in calls and tokens too.")


def _grid(
    title: str, rows: Mapping[str, Figures], columns: Sequence[str], cell: Format, note: str = ""
) -> Table:
    rivals = {name: [row[name] for row in rows.values() if name in row] for name in columns}
    cells = [
        [Cell(label), *(cell(row[c], rivals[c]) if c in row else Cell("-") for c in columns)]
        for label, row in rows.items()
    ]
    return Table(title, ["store", *columns], cells, note)


def _score(figure: Estimate, rivals: Sequence[Estimate]) -> Cell:
    values = [rival.value for rival in rivals]
    best = figure.value == max(values) > min(values)
    return Cell(f"{figure.value:.3f}", _interval(figure, ".2f"), best, figure.value)


def _difference(figure: Estimate, _: Sequence[Estimate]) -> Cell:
    clear = figure.n > 1 and (figure.low > 0 or figure.high < 0)
    return Cell(f"{figure.value:+.3f}", _interval(figure, "+.2f"), clear)


def _amount(figure: Estimate, _: Sequence[Estimate]) -> Cell:
    layout = ".1f" if figure.value < 100 else ".0f"
    return Cell(f"{figure.value:{layout}}", _interval(figure, layout))


def _interval(figure: Estimate, layout: str) -> str:
    return f"[{figure.low:{layout}}, {figure.high:{layout}}]" if figure.n > 1 else ""
