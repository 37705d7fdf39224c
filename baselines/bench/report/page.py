"""report.html: one file with its charts, styles, script and every question's result."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from baselines.bench.report.notes import models
from baselines.bench.report.tables import Table, headline_metrics
from baselines.bench.results import Results
from baselines.bench.scoring import cutoffs

EXCERPT_CHARS = 700


def render(results: Results, tables: Sequence[Table], notes: Sequence[str]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return templates.get_template("report.html").render(
        results=results,
        tables=tables,
        notes=notes,
        models=models(results),
        headlines=headline_metrics(results),
        cutoffs=cutoffs(results.settings["k"]),
        explorer=_explorer(results),
    )


def _explorer(results: Results) -> dict[str, Any]:
    """Build the question explorer's data, from the first repeat. Stores return the same messages
    again and again, so each text is listed once."""
    texts: dict[str, int] = {}
    metrics = headline_metrics(results)

    def number(text: str) -> int:
        excerpt = text if len(text) <= EXCERPT_CHARS else text[:EXCERPT_CHARS] + "…"
        return texts.setdefault(excerpt, len(texts))

    questions = [
        vars(question)
        | {
            "evidence": [[id, number(text)] for id, text in question.evidence.items()],
            "outcomes": [
                {
                    "scores": {m: s for m in metrics if (s := outcome.scores.get(m)) is not None},
                    "answer": outcome.answer,
                    "error": outcome.error or outcome.marking_error,
                    "items": [[number(i.content), i.source_ids] for i in outcome.items],
                }
                for outcome in outcomes
            ],
        }
        for question, *outcomes in zip(
            results.questions, *(row.outcomes for row in results.rows), strict=False
        )
    ]
    stores = [row.label for row in results.rows]
    return {"stores": stores, "questions": questions, "texts": list(texts)}
