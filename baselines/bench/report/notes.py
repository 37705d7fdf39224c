"""What a reader of any table has to know."""

from baselines.bench.results import MOST_FAILED, Results
from baselines.bench.statistics.bootstrap import ENOUGH_GROUPS

PARTIAL = "†"


def describe(results: Results) -> str:
    data, settings = results.data, results.settings
    split = "" if data["split"] == "all" else f", {data['split']} split"
    credit = data["credit"] and f" ({data['credit']})"
    return (
        f"{data['name']}{credit}{split}: {len(results.questions):,} questions about "
        f"{data['messages']:,} messages. Top {settings['k']} within "
        f"{settings['max_chars']:,} characters. Embedder: {settings['embedder']}. "
        f"LLM: {models(results)}."
    )


def models(results: Results) -> str:
    used = (pair for row in results.rows for pair in row.models.items())
    names = dict.fromkeys(f"{model.rpartition('@')[0]} ({role})" for role, model in used)
    return ", ".join(names) or "none"


def notes(results: Results) -> list[str]:
    name, rows, repeats = results.data["name"], results.rows, results.settings["repeats"]
    lines = [
        f"Brackets hold 95% bootstrap intervals (seed {results.seed}), over conversations where a "
        f"figure covers {ENOUGH_GROUPS} or more, and else over questions.",
        *results.data["notes"],
    ]
    if repeats > 1:
        lines.append(f"Scores are means of {repeats} repeats; sd is their standard deviation.")
    for store in dict.fromkeys(row.store for row in rows):
        if len({row.code for row in rows if row.store == store}) > 1:
            lines.append(f"The rows of {store} come from different versions of its code.")
    if any(row.fitted for row in rows):
        lines.append(
            f"fitted on this data: the store's ranker learnt from some of these conversations of "
            f"{name}, so the figures favour it."
        )
    if any("no-llm" in (row.mode or "") for row in rows):
        lines.append("no-llm: the store ran without its LLM steps.")
    if any(row.matched_by_text for row in rows):
        lines.append("by text: the store cites no messages, so they were sought in its text.")
    if failed := failures(results):
        lines.append(
            f"A failure is not scored. A figure with over {MOST_FAILED:.0%} of them shows as "
            f"failed, and {PARTIAL} marks one with fewer."
        )
    return lines + failed


def failures(results: Results) -> list[str]:
    lines = []
    for row in results.rows:
        who = f"On {results.data['name']}, {row.name}"
        if row.refused:
            lines.append(f"{who} raised an error on {row.refused} messages, and lacks them.")
        if lost := row.steps["given up"]:
            lines.append(f"{who} got no usable reply in {lost} of {row.steps.total()} LLM steps.")
        if errors := row.errors:
            count = f"{len(errors)} of {len(row.outcomes)}"
            lines.append(f"{who} failed on {count} questions: {errors[0][:200]}")
        if row.budget_error:
            lines.append(f"{who} failed when asked for more items: {row.budget_error[:200]}")
    return lines
