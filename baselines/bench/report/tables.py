"""The results as tables, built once for the terminal, Markdown, LaTeX and HTML."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from baselines.bench.protocols import ANSWER_METRICS
from baselines.bench.report.notes import PARTIAL
from baselines.bench.results import Figures, Results, Row
from baselines.bench.scoring import IN_BUDGET
from baselines.bench.statistics.bootstrap import Estimate

SIGNIFICANT = 0.05
_COUNTS = ("calls", "cached_calls", "input_tokens", "output_tokens", "failures")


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
    return [metric for metric in results.headlines if metric in results.metrics]


def build_tables(results: Results) -> list[Table]:
    k, rows, every = results.settings["k"], results.rows, results.metrics
    minor = [f"recall@{cutoff}" for cutoff in range(k) if cutoff != 5]
    retrieval = [m for m in every if "recall@" in m or m in (IN_BUDGET, f"nDCG@{k}", "MRR")]
    costs = list(dict.fromkeys(name for row in rows for name in row.cost))
    tables = [
        _overall("Retrieval", rows, [m for m in retrieval if m not in minor]),
        _overall("Answers", rows, [m for m in ANSWER_METRICS if m in every]),
        _overall(
            "Other metrics", rows, [m for m in every if m not in (*retrieval, *ANSWER_METRICS)]
        ),
        *(_by_category(rows, metric) for metric in headline_metrics(results)),
        _differences(results),
        _grid("Cost", {row.label: row.cost for row in rows}, costs, _amount),
        _usage(results),
    ]
    return [table for table in tables if table and table.rows and len(table.header) > 1]


def across(runs: Sequence[Results]) -> Table:
    """One line per store, with the headline figures of each data set."""
    rows: dict[str, Figures] = {}
    columns = [f"{run.data['name']} {metric}" for run in runs for metric in headline_metrics(run)]
    for results in runs:
        for row in results.rows:
            named = {f"{results.data['name']} {m}": figure for m, figure in row.overall.items()}
            rows.setdefault(row.label, {}).update(named)
    return _grid("All data sets", rows, columns, _score)


def spending(results: Results, row: Row) -> dict[str, dict[str, float]]:
    """Calls, tokens and cost by purpose, over all repeats."""
    spent: dict[str, dict[str, float]] = {}
    for purpose, usage in row.usage.items():
        spent[purpose] = {count.replace("_", " "): usage[count] for count in _COUNTS}
        model = row.models.get(purpose if purpose in ("answer", "judge") else "memory", "")
        if price := results.settings["prices"].get(model.rpartition("@")[0].partition("/")[2]):
            cost = usage["input_tokens"] * price[0] + usage["output_tokens"] * price[1]
            spent[purpose]["cost"] = cost / 1e6
    return spent


def _overall(title: str, rows: Sequence[Row], metrics: Sequence[str]) -> Table | None:
    if not (scored := [row for row in rows if any(metric in row.overall for metric in metrics)]):
        return None
    count = max((f.n for row in scored for m in metrics if (f := row.overall.get(m))), default=0)
    figures = {row.label: row.overall for row in scored}
    table = _grid(title, figures, metrics, _score, f"{count} questions.")
    table.header.append("failures")
    for cells, row in zip(table.rows, scored, strict=True):
        cells.append(Cell(str(row.failed)))
    return table


def _by_category(rows: Sequence[Row], metric: str) -> Table | None:
    """Tabulate one metric by category. Categories run down the page, as there may be many."""
    rows, cells = [row for row in rows if metric in row.overall], []
    for name in (name for name, figures in rows[0].by_category.items() if metric in figures):
        figures = [row.by_category[name].get(metric) for row in rows]
        count = max((figure.n for figure in figures if figure), default=0)
        cells.append([Cell(f"{name} ({count})"), *(_cell(_score, f, figures) for f in figures)])
    title = f"{metric[0].upper()}{metric[1:]} by category"
    header = ["category", *(row.label for row in rows)]
    return Table(title, header, cells) if len(cells) > 1 else None


def _differences(results: Results) -> Table:
    first, labels = results.rows[0], {row.name: row.label for row in results.rows}
    figures = {labels[d.store]: d.figures for d in results.differences if d.other == first.name}
    tests = sum(f is not None and f.p is not None for row in figures.values() for f in row.values())
    note = (
        f"Paired by question. p is from a sign-flip test, with Holm's correction for {tests} "
        f"comparisons. Bold where it is under {SIGNIFICANT}."
    )
    title = f"Difference from {first.label}"
    return _grid(title, figures if tests else {}, headline_metrics(results), _difference, note)


def _usage(results: Results) -> Table:
    lines = {
        f"{row.name}: {purpose}": amounts
        for row in results.rows
        for purpose, amounts in spending(results, row).items()
    }
    units = list(dict.fromkeys(unit for amounts in lines.values() for unit in amounts))
    layouts = {unit: ".4f" if unit == "cost" else "," for unit in units}
    cells = [
        [Cell(name), *(Cell(format(line[u], layouts[u]) if u in line else "-") for u in units)]
        for name, line in lines.items()
    ]
    return Table("LLM use", ["store", *units], cells, "Of all repeats, cached calls included.")


def _grid(
    title: str, rows: Mapping[str, Figures], columns: Sequence[str], cell: Format, note: str = ""
) -> Table:
    rivals = {name: [row.get(name) for row in rows.values()] for name in columns}
    cells = [
        [Cell(label), *(_cell(cell, row[c], rivals[c]) if c in row else Cell("-") for c in columns)]
        for label, row in rows.items()
    ]
    return Table(title, ["store", *columns], cells, note)


def _cell(shown: Format, figure: Estimate | None, column: Sequence[Estimate | None]) -> Cell:
    if figure is None:
        return Cell("failed")
    cell = shown(figure, [rival for rival in column if rival])
    return replace(cell, text=cell.text + PARTIAL) if figure.partial else cell


def _score(figure: Estimate, rivals: Sequence[Estimate]) -> Cell:
    values = [rival.value for rival in rivals]
    best = figure.value == max(values) > min(values)
    spread = f" sd {figure.sd:.3f}" if figure.sd else ""
    share = figure.value if 0 <= figure.value <= 1 else None
    return Cell(f"{figure.value:.3f}", _interval(figure, ".2f") + spread, best, share)


def _difference(figure: Estimate, _: Sequence[Estimate]) -> Cell:
    p = 1 if figure.p is None else figure.p
    tested = f"{_interval(figure, '+.2f')} p={p:.3f}".replace("=0.000", "<0.001")
    return Cell(f"{figure.value:+.3f}", tested, p < SIGNIFICANT)


def _amount(figure: Estimate, _: Sequence[Estimate]) -> Cell:
    layout = ".1f" if figure.value < 100 else ".0f"
    return Cell(f"{figure.value:{layout}}", _interval(figure, layout))


def _interval(figure: Estimate, layout: str) -> str:
    return f"[{figure.low:{layout}}, {figure.high:{layout}}]" if figure.n > 1 else ""
