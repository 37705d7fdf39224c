"""claw-reflect's routes whose shapes differ from ours. Each renames one operation's fields."""

import json
from typing import Literal

from pydantic import JsonValue

from memory_server.api import Arguments, Caller, Host, Json, Name, Scoped, Unavailable, operation

_WAIT_SECONDS = 300
_RESOLUTIONS = {"keep_a": "keep_newer", "keep_b": "keep_older"}
_COUNTS = {
    "processed": "processed",
    "promoted": "promotion",
    "contradictions": "contradiction",
    "duplicates": "duplicate",
    "preferences": "fact",
}


class ForAgent(Scoped):
    agent_id: Name

    def scope(self) -> Json:
        return {"agent_id": self.agent_id, "namespace": self.namespace}


class Options(Arguments):
    batch_size: int | None = None
    dry_run: bool = False


class Trigger(ForAgent):
    job_type: str = "full"
    options: Options | None = None


@operation("POST /api/v1/reflect/trigger")
def claw_trigger(host: Host, caller: Caller, request: Trigger) -> Json:
    """Queue a reflection job."""
    options = request.options or Options()
    if options.dry_run:
        return dict(claw_dry_run.logic(host, caller, request))
    values = {**request.scope(), "job_type": request.job_type, "batch_size": options.batch_size}
    job = host.run("reflect", caller, values)
    return {"job_id": job["id"], "status": "queued", "progress_pct": 0, "message": "Job queued"}


@operation("POST /api/v1/reflect/trigger/dry-run", "GET /api/v1/reflect/preview/{agent_id}")
def claw_dry_run(host: Host, caller: Caller, request: Trigger) -> Json:
    """Count and list what a reflection job would change."""
    preview = host.run(
        "preview_reflection", caller, {**request.scope(), "job_type": request.job_type}
    )
    counts = preview["counts"]
    return {name: counts.get(kind, 0) for name, kind in _COUNTS.items()} | dict(preview)


def _finished(host: Host, caller: Caller, request: ForAgent, job_type: str) -> Json:
    values = {**request.scope(), "job_type": job_type, "wait_seconds": _WAIT_SECONDS}
    job: Json = host.run("reflect", caller, values)
    if job["status"] != "completed":
        raise Unavailable(
            f"Job {job['id']} is {job['status']}: {job['error_message'] or 'ask later'}"
        )
    return {"agent_id": request.agent_id, "job_id": job["id"], **job["counts"]}


@operation("POST /api/v1/reflect/score/{agent_id}")
def claw_score(host: Host, caller: Caller, request: ForAgent) -> Json:
    """Score what is new, and learn from use."""
    job = _finished(host, caller, request, "score")
    summary = host.run("score_summary", caller, request.scope())
    return {"agent_id": request.agent_id, "job_id": job["job_id"], "scored": summary["memories"]}


@operation("POST /api/v1/reflect/decay/{agent_id}")
def claw_decay(host: Host, caller: Caller, request: ForAgent) -> Json:
    """Expire and archive what is due."""
    job = _finished(host, caller, request, "decay")
    summary = host.run("score_summary", caller, request.scope())
    return {
        "agent_id": request.agent_id,
        "job_id": job["job_id"],
        "processed": summary["memories"],
        "decayed": summary["decaying"],
        "archived": job.get("archival", 0),
        "skipped_promoted": summary["promoted"],
    }


class JobRequest(Arguments):
    job_id: Name


@operation("DELETE /api/v1/jobs/{job_id}")
def claw_cancel(host: Host, caller: Caller, request: JobRequest) -> Json:
    """Cancel a job."""
    job = host.run("cancel_job", caller, {"job_id": request.job_id})
    state = {name: job[name] for name in ("status", "progress_pct")}
    return {"job_id": job["id"], **state, "message": "Job canceled"}


class Resolve(ForAgent):
    contradiction_id: Name
    strategy: Literal["keep_a", "keep_b", "keep_both", "merge", "discard_both"]
    merged_value: JsonValue = None


@operation("POST /api/v1/profiles/{agent_id}/contradictions/{contradiction_id}/resolve")
def claw_resolve(host: Host, caller: Caller, request: Resolve) -> Json:
    """Resolve a contradiction. Side `a` is the newer memory."""
    merged = request.merged_value
    text = merged if isinstance(merged, str | None) else json.dumps(merged, ensure_ascii=False)
    values = {
        **request.scope(),
        "contradiction_id": request.contradiction_id,
        "resolution": _RESOLUTIONS.get(request.strategy, request.strategy),
        "merged_text": text,
    }
    resolved: Json = host.run("resolve_contradiction", caller, values)
    return resolved | {"resolution_strategy": request.strategy}
