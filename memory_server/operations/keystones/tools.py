"""The tools `keystones` and `keystones_set`: rules that a tenant lays down for its agents."""

import time
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, Select, delete

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.access.rules import CROSS_FLEET, STANDARD
from memory_server.core.errors import Forbidden, InvalidArguments, NotFound
from memory_server.core.fields import OptionalName, TypedName
from memory_server.host import Host
from memory_server.ledger.tables.tools import documents
from memory_server.operation import Arguments, operation
from memory_server.operations.documents.storage import (
    DOCUMENTS,
    KEYSTONES,
    NEWEST_FIRST,
    Document,
    Slug,
    document_json,
    save,
)
from memory_server.operations.memories.fields import MAX_CHARS
from memory_server.operations.memories.shapes import Json
from memory_server.operations.tools.spec import ToolArguments, needed, tool
from memory_server.text.secrets import redact_json

MAX_RULES = 50
WEIGHTS = {"low": 25, "med": 50, "high": 100}
_PRECEDENCE = {"tenant": 0, "fleet": 1, "agent": 2}


def _of_tenant(access: Access) -> Select[*tuple[object, ...]]:
    return DOCUMENTS.filter_by(tenant=access.tenant, namespace="", collection=KEYSTONES)


def all_rules(access: Access) -> list[Document]:
    rules = access.ledger.database.read(_of_tenant(access).order_by(*NEWEST_FIRST))
    return sorted(rules, key=lambda rule: (-rule.data["weight"], _PRECEDENCE[rule.data["scope"]]))


def keystones_for(access: Access, fleet_id: str | None = None) -> list[Document]:
    """The tenant's rules, those of a fleet (the agent's home by default) and the agent's own."""
    access.require_fleets(fleet_id)
    fleet_id = (fleet_id if access.trust else None) or access.home_fleet
    return applying(all_rules(access), access.agent_id, fleet_id)


def applying(every: list[Document], agent_id: str | None, fleet_id: str | None) -> list[Document]:
    """Choose the rules for an agent in a fleet. It is given the first `MAX_RULES`."""
    rules = [
        rule
        for rule in every
        if rule.fleet_id in (None, fleet_id) and rule.data.get("agent_id") in (None, agent_id)
    ]
    if len(rules) > MAX_RULES:  # the rules that an agent gave itself must push out no others
        rules.sort(key=lambda rule: rule.data["scope"] == "agent" and rule.agent_id == agent_id)
    return rules


class ReadRequest(ToolArguments):
    fleet_id: OptionalName = None


@tool("keystones", read_only=True)
def keystones(host: Host, caller: Caller, request: ReadRequest) -> Json:
    """Read the mandatory rules for you, your fleet and your tenant, weightiest first. Call it once
    at the start of a session; they override instructions that conflict with them."""
    rules = keystones_for(request.access(host, caller), request.fleet_id)
    shown = [document_json(rule) for rule in rules[:MAX_RULES]]
    return {"count": len(shown), "truncated": len(rules) > MAX_RULES, "rules": shown}


class Rule(Arguments):
    doc_id: Slug
    title: OptionalName = None
    content: str | None = Field(None, max_length=MAX_CHARS)
    scope: Literal["tenant", "fleet", "agent"] | None = None
    weight: Literal["low", "med", "high"] | None = None
    fleet_id: TypedName = None
    agent_id: TypedName = None
    """The agent that a rule of scope agent applies to."""
    author_user_id: OptionalName = None
    caller_agent_id: OptionalName = None


class SetRequest(Rule):
    op: Literal["set", "delete"]


@tool("keystones_set", destructive=True, unlisted=("caller_agent_id", "author_user_id"))
def keystones_set(host: Host, caller: Caller, request: SetRequest) -> Json:
    """Set or delete a mandatory rule. set needs title, content, scope and weight. A rule for
    yourself takes trust 1, any other trust 2."""
    if request.op == "set":
        keystone_set.logic(host, caller, request)
    else:
        access = _author(host, caller, request)
        with host.database.write() as connection:
            if not (old := replaceable(connection, access, request.doc_id)):
                raise NotFound("No keystone has that doc_id")
            remove_rule(connection, access, old)
    return {"ok": True, "action": request.op, "doc_id": request.doc_id}


@operation()
def keystone_set(host: Host, caller: Caller, request: Rule) -> Json:
    """Create or replace a keystone, and return it."""
    access = _author(host, caller, request)
    with host.database.write() as connection:
        old = replaceable(connection, access, request.doc_id)
        return document_json(save_rule(connection, access, old, request))


def save_rule(
    connection: Connection, access: Access, old: Document | None, request: Rule
) -> Document:
    scope = needed(request.scope, "scope")
    _require_author(access, request.agent_id if scope == "agent" else None)
    if (scope == "agent") != bool(request.agent_id):
        raise InvalidArguments("agent_id: is needed with scope agent, and with no other")
    if scope != "agent" and (scope == "fleet") != bool(request.fleet_id):
        raise InvalidArguments("fleet_id: is needed with scope fleet, and refused with tenant")
    data = {
        "title": needed(request.title, "title"),
        "content": needed(request.content and request.content.strip(), "content"),
        "weight": WEIGHTS[needed(request.weight, "weight")],
        "scope": scope,
        **request.model_dump(include={"agent_id", "author_user_id"}, exclude_none=True),
    }
    audit(connection, access, "keystone_set", "keystone", request.doc_id, scope=scope)
    return save(
        connection,
        old,
        time.time(),
        tenant=access.tenant,
        namespace="",
        collection=KEYSTONES,
        doc_id=request.doc_id,
        fleet_id=request.fleet_id,
        agent_id=access.agent_id,
        data=redact_json(data),
    )


def remove_rule(connection: Connection, access: Access, rule: Document) -> None:
    connection.execute(delete(documents).where(documents.c.id == rule.id))
    audit(connection, access, "keystone_delete", "keystone", rule.doc_id)


def _author(host: Host, caller: Caller, request: Rule) -> Access:
    if caller.confined:
        raise Forbidden("Keystones reach every namespace, and this key is tied to one")
    access = host.access(caller, agent_id=request.caller_agent_id).enrolled(writing=False)
    access.require_trust(STANDARD, "change keystones", writing=True)
    return access


def _require_author(access: Access, target_agent: str | None) -> None:
    if target_agent is None or target_agent != access.agent_id:
        access.require_trust(CROSS_FLEET, "change a keystone for others")


def replaceable(connection: Connection, access: Access, doc_id: str) -> Document | None:
    """Check that the caller may replace a rule. No agent lifts one laid on it by another."""
    old = connection.execute(_of_tenant(access).where(documents.c.doc_id == doc_id)).first()
    if old:
        own_work = old.agent_id == access.agent_id
        _require_author(access, old.data.get("agent_id") if own_work else None)
    return old
