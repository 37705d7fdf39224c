"""From each question's scores to figures, intervals and tested differences."""

from collections.abc import Mapping
from itertools import combinations
from statistics import fmean, stdev

from baselines.bench.results import MOST_FAILED, Difference, Figures, Results, Row
from baselines.bench.statistics import bootstrap
from baselines.bench.statistics.bootstrap import Estimate

Column = dict[int, list[float | None]]  # one metric's score in each repeat, by question


def summarise(results: Results) -> None:
    """Fill in all figures, and test the headline differences from the first row as one family."""
    columns = {row.name: _columns(results, row) for row in results.rows}
    categories = sorted({question.category for question in results.questions})
    for row in results.rows:
        row.overall = _figures(results, row, columns[row.name], None)
        row.by_category = {c: _figures(results, row, columns[row.name], c) for c in categories}
        row.cost = _cost(row, results.seed)

    results.differences, tested, p_values = [], [], []
    for other, row in combinations(results.rows, 2):
        figures: Figures = {}
        for metric, figure in row.overall.items():
            if not (figure and (rival := other.overall.get(metric))):
                continue
            ours, theirs = (_means(columns[each.name][metric]) for each in (row, other))
            if not (gaps := {q: ours[q] - theirs[q] for q in ours if q in theirs}):
                continue
            figures[metric] = gap = _mean(results, gaps)
            gap.partial = figure.partial or rival.partial
            if other is results.rows[0] and metric in results.headlines:
                groups = [results.questions[q].conversation for q in gaps]
                tested.append(gap)
                p_values.append(bootstrap.p_value([*gaps.values()], results.seed, groups))
        results.differences.append(Difference(row.name, other.name, figures))
    for gap, p in zip(tested, bootstrap.holm(p_values), strict=True):
        gap.p = p


def _columns(results: Results, row: Row) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for place, outcome in enumerate(row.outcomes):
        for metric, score in outcome.scores.items():
            question = place % len(results.questions)
            columns.setdefault(metric, {}).setdefault(question, []).append(score)
    return columns


def _figures(
    results: Results, row: Row, columns: Mapping[str, Column], category: str | None
) -> Figures:
    figures: Figures = {}
    for metric, whole in columns.items():
        column = {
            q: s for q, s in whole.items() if category in (None, results.questions[q].category)
        }
        if not column:
            continue
        failed = max(row.lost, fmean(s is None for scores in column.values() for s in scores))
        figures[metric] = None
        if failed <= MOST_FAILED:
            figures[metric] = figure = _mean(results, _means(column))
            figure.partial = failed > 0
            by_repeat = dict(enumerate(map(list, zip(*column.values(), strict=False))))
            if len(repeats := _means(by_repeat)) > 1:
                figure.sd = stdev(repeats.values())
    return figures


def _means(column: Column) -> dict[int, float]:
    scored = {key: [s for s in scores if s is not None] for key, scores in column.items()}
    return {key: fmean(scores) for key, scores in scored.items() if scores}


def _mean(results: Results, scores: Mapping[int, float]) -> Estimate:
    groups = [results.questions[question].conversation for question in scores]
    return bootstrap.mean([*scores.values()], results.seed, groups)


def _cost(row: Row, seed: int) -> Figures:
    cost: Figures = {}
    if sizes := [outcome.context_chars for outcome in row.outcomes if not outcome.error]:
        cost["context chars"] = bootstrap.mean(sizes, seed)
    if row.ingests:
        cost["ingest ms/message"] = bootstrap.ratio(row.ingests, seed)
    if times := [o.milliseconds for o in row.outcomes if o.milliseconds is not None]:
        for rank in (50, 95):
            cost[f"query p{rank} ms"] = bootstrap.percentile(times, rank, seed)
    return dict.fromkeys(cost) if row.lost > MOST_FAILED else cost
