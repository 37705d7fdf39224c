"""Entities and relations that a caller declares."""

from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import Connection, delete, insert, select, update

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.core.errors import InvalidArguments, NotFound
from memory_server.core.fields import JsonObject, Name, OptionalName
from memory_server.core.records import Memory, Visibility
from memory_server.host import Host
from memory_server.knowledge.graph.entities import Graph
from memory_server.knowledge.graph.linking import both_ends
from memory_server.knowledge.graph.names import entity_id, hashed_id, name_key, predicate_key
from memory_server.knowledge.graph.walking import ALIAS, NAMESAKE
from memory_server.ledger.tables.knowledge import declarations, edges
from memory_server.operation import operation
from memory_server.operations.entities.browsing import describe_entity
from memory_server.operations.memories.shapes import Json
from memory_server.operations.tools.spec import ToolArguments
from memory_server.text.secrets import redact, redact_json


def _with_a_word(text: str) -> str:
    if not predicate_key(text):
        raise ValueError("must hold a letter or a digit")
    return redact(text.strip())


Label = Annotated[Name, AfterValidator(_with_a_word)]


class Placed(ToolArguments):
    fleet_id: OptionalName = None
    visibility: Visibility = "scope_team"


class EntityUpsert(Placed):
    canonical_name: Label
    entity_type: Label
    attributes: JsonObject | None = None
    aliases: list[Label] = Field([], max_length=50)


class RelationUpsert(Placed):
    from_entity_id: Name
    relation_type: Label
    to_entity_id: Name
    weight: float = Field(1, ge=0, le=1)
    evidence_memory_id: OptionalName = None
    """The relation is shown only while this memory is, and to those who may read it."""


@operation("POST /api/v1/entities/upsert")
def entity_upsert(host: Host, caller: Caller, request: EntityUpsert) -> Json:
    """Declare an entity, or add attributes and aliases to the one of that name and type."""
    access, place = _writable_place(host, caller, request)
    readable = access.audience_ids()
    name, kind = request.canonical_name, predicate_key(request.entity_type)
    id = by_name = entity_id(access.tenant, access.namespace, name)
    with host.ledger.write() as transaction:
        connection, audience = transaction.connection, transaction.audience_of(place)
        known = Graph(connection, [*readable, audience]).entities([id]).get(id)
        if known and known.declared and known.entity_type != kind:
            id = hashed_id(by_name, kind)
            _relate(connection, audience, by_name, NAMESAKE, id)
        _declare(connection, audience, id, name, kind, redact_json(request.attributes or {}))
        for alias in request.aliases:
            same = name_key(alias) == name_key(name)
            alias_id = id if same else entity_id(access.tenant, access.namespace, alias)
            _declare(connection, audience, alias_id, alias, kind, {})
            if not same:
                _relate(connection, audience, id, ALIAS, alias_id)
        audit(connection, access, "entity_upsert", "audience", str(audience))
    return describe_entity(host, access, id, 50) or {}


@operation("POST /api/v1/relations/upsert")
def relation_upsert(host: Host, caller: Caller, request: RelationUpsert) -> Json:
    """Declare a relation between two entities, or set its weight and evidence."""
    access, place = _writable_place(host, caller, request)
    readable = access.audience_ids()
    evidence = access.memory(request.evidence_memory_id) if request.evidence_memory_id else None
    start, end = request.from_entity_id, request.to_entity_id
    relation = predicate_key(request.relation_type)
    if start == end:
        raise InvalidArguments("A relation needs two different entities")
    with host.ledger.write() as transaction:
        connection = transaction.connection
        known = Graph(connection, readable).entities([start, end])
        if len(known) < 2:
            raise NotFound("No entity in this namespace has that id")
        row = evidence.row if evidence else None
        audience = transaction.audience_of(place)
        _relate(connection, audience, start, relation, end, request.weight, row)
        audit(connection, access, "relation_upsert", "audience", str(audience))
    return {
        "id": hashed_id(start, relation, end),
        "tenant_id": access.tenant,
        "fleet_id": place.fleet_id,
        "from_entity_id": start,
        "relation_type": relation,
        "to_entity_id": end,
        "to_entity_name": known[end].name,
        "weight": request.weight,
        "evidence_memory_id": evidence.id if evidence else None,
    }


def _writable_place(host: Host, caller: Caller, request: Placed) -> tuple[Access, Memory]:
    """Check a declaration, which takes the rights of a memory written to the same place."""
    access = request.access(host, caller).enrolled(request.fleet_id)
    return access, access.require_write(request.fleet_id, request.visibility)


def _declare(
    connection: Connection, audience: int, id: str, name: str, kind: str, attributes: Json
) -> None:
    """Save a row for each spelling: the first stays canonical and the others are aliases."""
    own = (declarations.c.audience_id == audience, declarations.c.entity_id == id)
    rows = connection.execute(select(declarations).where(*own).order_by(declarations.c.id)).all()
    if all(row.name != name for row in rows):
        values = {"audience_id": audience, "entity_id": id, "name": name, "entity_type": kind}
        connection.execute(
            insert(declarations), values | {"attributes": {} if rows else attributes}
        )
    if rows and attributes:
        first = update(declarations).where(declarations.c.id == rows[0].id)
        connection.execute(first, {"attributes": rows[0].attributes | attributes})


def _relate(
    connection: Connection,
    audience: int,
    start: str,
    relation: str,
    end: str,
    weight: float = 1,
    memory_row: int | None = None,
) -> None:
    source = {"audience_id": audience, "memory_row": memory_row, "mode": "given"}
    rows = both_ends(start, relation, end, weight=weight, **source)
    key = ("entity_id", "other_id", "relation", "outgoing", "audience_id")
    for row in rows:
        connection.execute(delete(edges).where(*(edges.c[name] == row[name] for name in key)))
    connection.execute(insert(edges), rows)
