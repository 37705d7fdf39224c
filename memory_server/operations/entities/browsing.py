"""Operations that read entities."""

from pydantic import Field

from memory_server.access import Access, Caller
from memory_server.core.errors import NotFound
from memory_server.core.fields import Name, OptionalName
from memory_server.host import Host
from memory_server.knowledge.graph.entities import Entity, Graph, relations
from memory_server.knowledge.graph.names import entity_id, name_key
from memory_server.knowledge.graph.walking import walk
from memory_server.operation import Scoped, operation
from memory_server.operations.memories.shapes import Json, memories_json
from memory_server.operations.tools.spec import Prose, ToolArguments, tool

MOST_SEARCHED = 1000


class EntityRequest(ToolArguments):
    entity_id: Name
    """An id from a memory's entity_links, or a name."""
    limit: int = Field(50, ge=1, le=500)
    """Newest memories to return."""


@tool("entity_get", read_only=True)
def entity_get(host: Host, caller: Caller, request: EntityRequest) -> Json:
    """Look up a person, project or other named thing, with its memories and relations."""
    access = request.access(host, caller)
    found = describe_entity(host, access, request.entity_id, request.limit)
    return found or Prose("Entity not found.", found=False)


@operation("GET /api/v1/entities/{entity_id}")
def entity_read(host: Host, caller: Caller, request: EntityRequest) -> Json:
    """An entity with its memories and relations."""
    access = request.access(host, caller)
    if not (found := describe_entity(host, access, request.entity_id, request.limit)):
        raise NotFound("No entity in this namespace has that id")
    return found


def describe_entity(host: Host, access: Access, id_or_name: str, limit: int) -> Json | None:
    readable = access.audience_ids()
    by_name = entity_id(access.tenant, access.namespace, id_or_name)
    with host.database.snapshot() as connection:
        graph = Graph(connection, readable)
        if not (detail := graph.detail(id_or_name) or graph.detail(by_name)):
            return None
    entity, rows, related = detail
    live = host.ledger.by_rows(rows[:limit])
    linked = [m for row in rows[:limit] if (m := live.get(row)) and m.audience_id in readable]
    own = [entity.id, *(entity_id(access.tenant, access.namespace, n) for n in entity.names)]
    return _entity_json(access, entity) | {
        "linked_memories": memories_json(host, linked),
        "relations": [each for each in related if each["from_entity_id"] in own][:200],
        "incoming_relations": [each for each in related if each["from_entity_id"] not in own][:200],
        "truncated": len(rows) > limit,
    }


class EntityListRequest(Scoped):
    search: OptionalName = None
    """Part of a name."""
    entity_type: OptionalName = None
    limit: int = Field(100, ge=1, le=500)


@operation("GET /api/v1/entities")
def entity_list(host: Host, caller: Caller, request: EntityListRequest) -> list[Json]:
    """The entities that the newest memories mention most. A whole name finds an older one too."""
    access = request.access(host, caller)
    readable = access.audience_ids()
    with host.database.snapshot() as connection:
        graph = Graph(connection, readable)
        counts = graph.recent(name_key(request.search or ""))
        most = MOST_SEARCHED if request.entity_type else request.limit
        ids = [entity_id(access.tenant, access.namespace, request.search)] if request.search else []
        ids = list(dict.fromkeys(ids + [id for id, _ in counts.most_common(most)]))
        known = graph.entities(ids)
    return [
        _entity_json(access, entity) | {"memory_count": counts[id]}
        for id in ids
        if (entity := known.get(id)) and request.entity_type in (None, entity.entity_type)
    ][: request.limit]


class GraphRequest(EntityListRequest):
    entity_id: OptionalName = None
    """The centre. Without one, the entities that `entity_list` gives."""
    hops: int = Field(2, ge=1, le=3)


@operation("GET /api/v1/graph")
def entity_graph(host: Host, caller: Caller, request: GraphRequest) -> Json:
    """Entities as nodes and their relations as edges."""
    access = request.access(host, caller)
    readable = access.audience_ids()
    listed = [] if request.entity_id else entity_list.logic(host, caller, request)
    counts = {node["id"]: node["memory_count"] for node in listed}
    start, hops = ([request.entity_id], request.hops) if request.entity_id else (list(counts), 1)
    with host.database.snapshot() as connection:
        distances, edges = walk(connection, readable, start, hops, 2000)
        known = Graph(connection, readable).entities(list(distances)[: request.limit])
    nodes = [
        _entity_json(access, known[id]) | {"distance": distance, "memory_count": counts.get(id)}
        for id, distance in distances.items()
        if id in known
    ]
    return {"nodes": nodes, "edges": relations(edges, known)}


def _entity_json(access: Access, entity: Entity) -> Json:
    return {
        "id": entity.id,
        "tenant_id": access.tenant,
        "fleet_id": entity.fleet_id,
        "entity_type": entity.entity_type,
        "canonical_name": entity.name,
        "attributes": entity.attributes | {"_aliases": list(entity.names)},
    }
