"""The benchmark from Python, and the records that a data set or a metric is written with."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from baselines.bench.data import Conversation, Dataset, Message, Question
from baselines.bench.entrants import Named
from baselines.bench.experiment import run_experiment
from baselines.bench.options import Options
from baselines.bench.report.notes import failures
from baselines.bench.report.tables import spending
from baselines.bench.results import Outcome, Results
from memory_server.api import InvalidArguments, SetupError, validate

__all__ = ["Conversation", "Dataset", "Message", "Outcome", "Question", "benchmark"]

Data = str | Path | Dataset


def benchmark(
    stores: str | type | Sequence[Named] = (),
    data: Data | Sequence[Data] = "sample",
    **options: Any,
) -> list[dict[str, Any]]:
    """Score stores on data sets, write the tables to `out`, and return a row for each figure.

    A store is a class, a name, or a pair of one and its parameters. The options are those of
    `memdock bench`, with `sweep={"name": [values]}`, `settings` and `metrics`. A figure that
    failed has the value None, and a warning says why.
    """
    try:
        chosen = validate(Options, options)
    except InvalidArguments as error:
        raise SetupError(error.message) from None
    stores = [stores] if isinstance(stores, str | type) else stores
    runs = run_experiment(stores, [data] if isinstance(data, Data) else data, chosen)
    for failure in (line for results in runs for line in failures(results)):
        warnings.warn(failure, stacklevel=2)
    return [line for results in runs for line in _lines(results)]


def _lines(results: Results) -> Iterator[dict[str, Any]]:
    varied = dict.fromkeys(name for row in results.rows for name in row.varied)
    gaps = {d.store: d.figures for d in results.differences if d.other == results.rows[0].name}
    for row in results.rows:
        head = {"data": results.data["name"], "name": row.name, "store": row.store}
        head["failed"] = row.failed
        head |= {n: row.parameters.get(n) for n in varied if n not in head}
        for category, figures in [(None, row.overall | row.cost), *row.by_category.items()]:
            for metric, figure in figures.items():
                gap = None if category else gaps.get(row.name, {}).get(metric)
                yield head | {
                    "category": category or "all",
                    "metric": metric,
                    **{f: getattr(figure, f, None) for f in ("value", "low", "high", "n", "sd")},
                    "difference": gap and gap.value,
                    "p": gap and gap.p,
                }
        for purpose, amounts in spending(results, row).items():
            for unit, amount in amounts.items():
                yield head | {"category": "all", "metric": f"{purpose} {unit}", "value": amount}
