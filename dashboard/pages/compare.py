import random
import secrets
import time
from pathlib import Path

import orjson
from starlette.responses import FileResponse, Response

from dashboard.operations.votes_and_marks import QUESTION_CHARS
from dashboard.settings import DashboardSettings
from dashboard.web.protection import REPORT_POLICY
from dashboard.web.visit import Parameters, Visit, page
from memory_server.api import InvalidArguments, Json, NotFound, Unavailable, iso_time

TOP_K, SOURCES_SHOWN = 5, 10


@page("/ui/compare", "compare.html", query="Question")
def compare(visit: Visit) -> Json:
    question, stores = visit.query.get("q", "").strip(), _order(visit)
    results = visit.run("compare_results")
    reports = [(name, iso_time(path.stat().st_mtime)) for name, path in _reports(visit).items()]
    return {
        "question": question,
        "question_chars": QUESTION_CHARS,
        "stores": stores,
        "answers": [_ask(visit, store, question) for store in stores] if question else [],
        "blind": "ballot" in visit.query and "voted" not in visit.query,
        "new_ballot": secrets.token_hex(8),
        "results": results,
        "questions": visit.paged(list(results["marked"].items()), 10),
        "marked": set(results["marked"].get(question, ())),
        "reports_folder": _reports_folder(visit),
        "reports": visit.paged(reports, 10, "reports"),
    }


def _order(visit: Visit) -> list[str]:
    """List the stores' names. A ballot shuffles them, the same way each time."""
    names = [store.name for store in visit.host.stores]
    if ballot := visit.query.get("ballot"):
        return random.Random(ballot).sample(sorted(names), len(names))
    return names


def _ask(visit: Visit, store: str, question: str) -> Json:
    """Ask one store. Each is asked for as many items, so that a length gives none away."""
    started, top_k = time.perf_counter(), visit.host.settings.top_k or TOP_K
    try:
        answer: Json = visit.run(
            "retrieve", query=question, store=store, top_k=top_k, fallback=False
        )
    except Unavailable as error:
        answer = {"items": [], "answered_by": store, "problem": error.message}
    ms = (time.perf_counter() - started) * 1000
    for item in (each for each in answer["items"] if len(each["source_ids"]) > 1):
        ids = item["source_ids"][:SOURCES_SHOWN]
        lines = visit.run("memory_lines", ids=ids)
        item["sources"] = {id: lines[id] for id in ids if id in lines}
    return {**answer, "store": store, "ms": ms}


@compare.action("Vote counted. These were the stores.")
def vote(visit: Visit) -> Parameters:
    choices = {"tie": None, **{str(place): name for place, name in enumerate(_order(visit))}}
    if (choice := visit.form.get("choice", "")) not in choices:
        raise InvalidArguments("choice: is not one of the answers")
    visit.run("compare_vote", ballot=visit.query.get("ballot"), winner=choices[choice])
    return {"voted": choices[choice] or "tie"}


def _mark(visit: Visit, *, right: bool) -> None:
    ids = [visit.form.get("source")]
    visit.run("compare_mark", question=visit.query.get("q"), memory_ids=ids, right=right)


@compare.action("Marked as a right answer.")
def mark(visit: Visit) -> None:
    _mark(visit, right=True)


@compare.action("Mark removed.")
def unmark(visit: Visit) -> None:
    _mark(visit, right=False)


@page("/ui/compare/data-set.jsonl")
def data_set(visit: Visit) -> Response:
    lines = b"".join(orjson.dumps(line) + b"\n" for line in visit.run("compare_data_set"))
    saved = {"Content-Disposition": 'attachment; filename="data-set.jsonl"'}
    return Response(lines, media_type="application/jsonl", headers=saved)


@page("/ui/compare/report")
def report(visit: Visit) -> Response:
    if not (path := _reports(visit).get(visit.query.get("name", ""))):
        raise NotFound("No saved report has that name")
    return FileResponse(path, headers={"Content-Security-Policy": REPORT_POLICY})


def _reports_folder(visit: Visit) -> Path | None:
    """Return the reports' folder, only to the server's operators: they may quote any tenant."""
    if visit.caller.key_id and visit.caller.kind != "admin":
        return None
    return visit.host.settings.section(DashboardSettings).dashboard_reports.expanduser().absolute()


def _reports(visit: Visit) -> dict[str, Path]:
    if not (folder := _reports_folder(visit)):
        return {}
    found = sorted(folder.rglob("report.html"), key=lambda path: path.parent)
    return {path.parent.relative_to(folder.parent).as_posix(): path for path in found}
