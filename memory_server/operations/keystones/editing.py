"""A tenant's keystones for the person who keeps them: whom each misses, and changes that
overwrite no other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from memory_server.access import Access, Caller
from memory_server.core.errors import Conflict, NotFound
from memory_server.core.versions import Expected, require_unchanged
from memory_server.host import Host
from memory_server.operation import Arguments, operation
from memory_server.operations.admin.agents import visible_agents
from memory_server.operations.documents.storage import Document, document_json
from memory_server.operations.keystones.tools import (
    MAX_RULES,
    WEIGHTS,
    Rule,
    all_rules,
    applying,
    remove_rule,
    replaceable,
    save_rule,
)
from memory_server.operations.memories.shapes import Json

_WEIGHT_NAMES = {weight: name for name, weight in WEIGHTS.items()}


@operation()
def keystone_list(host: Host, caller: Caller, request: Arguments) -> list[Json]:
    """Every keystone of the tenant, with its `fields` as they are written, and a `warning` if it
    does not reach an agent that it is meant for."""
    rules = all_rules(_operator_access(host, caller))
    homes = {agent["agent_id"]: agent["fleet_id"] for agent in visible_agents(host, caller)}
    missed = defaultdict(list)
    for agent_id, home in (*homes.items(), (None, None)):
        for rule in applying(rules, agent_id, home)[MAX_RULES:]:
            missed[rule.id].append(agent_id or "any new agent")
    return [
        document_json(rule)
        | {"fields": _fields(rule), "warning": _warning(rule, homes, missed[rule.id])}
        for rule in rules
    ]


def _warning(rule: Document, homes: Mapping[str, str | None], missed: Sequence[str]) -> str | None:
    agent_id, fleet_id = rule.data.get("agent_id"), rule.fleet_id
    if agent_id and agent_id not in homes:
        return f"No agent “{agent_id}” is registered, so none is known to get this."
    if agent_id and fleet_id not in (None, homes[agent_id]):
        return f"“{agent_id}” does not get this, as its home fleet is not “{fleet_id}”."
    if fleet_id and fleet_id not in homes.values():
        return f"No agent has the home fleet “{fleet_id}”, so none gets this."
    if missed:
        who = ", ".join(missed[:3]) + (f" and {len(missed) - 3} more" if missed[3:] else "")
        return f"Not given to {who}: an agent gets only its {MAX_RULES} weightiest rules."
    return None


@operation()
def keystone_add(host: Host, caller: Caller, request: Rule) -> Json:
    """Create a keystone, unless its id is in use. Its scope follows from whom it names."""
    access = _operator_access(host, caller)
    with host.database.write() as connection:
        if old := replaceable(connection, access, request.doc_id):
            title = old.data["title"]
            raise Conflict(
                f"doc_id: is in use by the keystone “{title}”; edit that, or use another"
            )
        return document_json(save_rule(connection, access, None, _scoped(request)))


class ChangeRequest(Rule):
    expected: Expected = None


@operation()
def keystone_update(host: Host, caller: Caller, request: ChangeRequest) -> Json:
    """Change the fields of a keystone that are given. Null clears its fleet or agent."""
    access = _operator_access(host, caller)
    with host.database.write() as connection:
        old = _unchanged_rule(connection, access, request)
        before: dict[str, Any] = _fields(old) | {"author_user_id": old.data.get("author_user_id")}
        kept = {name: before[name] for name in before.keys() - request.model_fields_set}
        rule = _scoped(request.model_copy(update=kept))
        return document_json(save_rule(connection, access, old, rule))


@operation()
def keystone_remove(host: Host, caller: Caller, request: ChangeRequest) -> dict[str, bool]:
    """Delete a keystone."""
    access = _operator_access(host, caller)
    with host.database.write() as connection:
        remove_rule(connection, access, _unchanged_rule(connection, access, request))
    return {"deleted": True}


def _operator_access(host: Host, caller: Caller) -> Access:
    access = host.access(caller)
    access.require_operator("keep all keystones")
    return access


def _unchanged_rule(connection: Connection, access: Access, request: ChangeRequest) -> Document:
    if not (old := replaceable(connection, access, request.doc_id)):
        raise NotFound("That keystone has been deleted, or never existed")
    require_unchanged(request.expected, _fields(old))
    return old


def _fields(rule: Document) -> Json:
    return {
        "title": rule.data["title"],
        "content": rule.data["content"],
        "weight": _WEIGHT_NAMES[rule.data["weight"]],
        "fleet_id": rule.fleet_id,
        "agent_id": rule.data.get("agent_id"),
    }


def _scoped(rule: Rule) -> Rule:
    scope = "agent" if rule.agent_id else "fleet" if rule.fleet_id else "tenant"
    return rule.model_copy(update={"scope": scope})
