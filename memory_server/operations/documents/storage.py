"""JSON documents in named collections. One is read like a memory of its fleet."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, insert, select, update

from memory_server.access import Access
from memory_server.access.agents import AGENT
from memory_server.access.audit import audit
from memory_server.access.rules import ADMIN
from memory_server.capture.write import write_memories
from memory_server.core.errors import InvalidArguments
from memory_server.core.fields import JsonObject, OptionalName
from memory_server.core.records import MIRROR, Memory, iso_time
from memory_server.embedding import Embedder
from memory_server.host import Host
from memory_server.ledger import Transaction
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.tools import documents
from memory_server.operation import Arguments, validate
from memory_server.operations.memories.fields import MAX_CHARS
from memory_server.operations.memories.shapes import Json
from memory_server.operations.recall.relevance import directions
from memory_server.operations.tools.spec import ToolArguments, needed
from memory_server.text.secrets import redact_json

SKILLS, KEYSTONES = "skills", "_keystones"

Document = Row[*tuple[Any, ...]]
_SLUG = r"^[a-z0-9][a-z0-9._-]{0,99}$"


def _slug(text: str) -> str:
    if not re.fullmatch(_SLUG, text):
        raise ValueError(
            "takes up to 100 lower-case letters, digits, dots, hyphens and underscores, "
            "and starts with a letter or digit"
        )
    return text


Slug = Annotated[str, AfterValidator(_slug), Field(json_schema_extra={"pattern": _SLUG})]

DOCUMENTS = select(*(column for column in documents.c if column.name != "vector"))
NEWEST_FIRST = (documents.c.updated_at.desc(), documents.c.doc_id)

_EMBEDDED_AT_ONCE = 256  # after a change of model, each search catches up by this many
_SAVE_VECTOR = (
    update(documents)
    .where(documents.c.id == bindparam("target"), documents.c.summary == bindparam("text"))
    .values(vector=bindparam("bytes"), embedder=bindparam("model"))
)


class DocFields(ToolArguments):
    collection: str | None = Field(None, max_length=200)
    doc_id: OptionalName = None
    data: JsonObject | None = None
    where: JsonObject | None = None
    """Top-level fields and the values that they must equal."""
    order_by: OptionalName = None
    order: Literal["asc", "desc"] = "asc"
    limit: int = 20
    offset: int = Field(0, ge=0, le=1_000_000)
    query: str | None = Field(None, max_length=5000)
    top_k: int = 5
    fleet_id: OptionalName = None
    force: bool = False

    @property
    def address(self) -> tuple[str, str]:
        return needed(self.collection, "collection"), needed(self.doc_id, "doc_id")


class _Skill(Arguments):
    doc_id: Slug


def document_json(document: Document) -> Json:
    return {
        "id": document.id,
        "tenant_id": document.tenant,
        "fleet_id": document.fleet_id,
        "agent_id": document.agent_id,
        "collection": document.collection,
        "doc_id": document.doc_id,
        "data": document.data,
        "created_at": iso_time(document.created_at),
        "updated_at": iso_time(document.updated_at),
    }


def readable(
    access: Access, collection: str | None, fleet_id: str | None = None
) -> list[ColumnElement[bool]]:
    conditions = [documents.c.tenant == access.tenant, documents.c.namespace == access.namespace]
    if collection:
        conditions.append(documents.c.collection == collection)
    return conditions + access.fleet_conditions(documents.c.fleet_id, fleet_id)


def find_document(access: Access, collection: str, doc_id: str) -> Document | None:
    found = DOCUMENTS.where(*readable(access, collection), documents.c.doc_id == doc_id)
    return next(iter(access.ledger.database.read(found)), None)


def save(connection: Connection, old: Document | None, now: float, **fields: Any) -> Document:
    """Insert a row, or overwrite `old` and keep its id."""
    if old:
        statement: Any = update(documents).where(documents.c.id == old.id)
    else:
        statement = insert(documents).values(id=str(uuid.uuid4()), created_at=now)
    saved: Document = connection.execute(
        statement.values(**fields, updated_at=now).returning(documents)
    ).one()
    return saved


def write_document(host: Host, access: Access, request: DocFields) -> Document:
    (collection, doc_id), fleet_id = request.address, request.fleet_id
    if collection == KEYSTONES:
        raise InvalidArguments("collection: keystones are written with keystones_set")
    if collection == SKILLS:
        validate(_Skill, {"doc_id": doc_id})
    data = redact_json(needed(request.data, "data"))
    summary = _summary(collection, data)
    access = access.enrolled(fleet_id)
    access.require_write(fleet_id)
    if request.force:
        access.require_trust(ADMIN, "force a write")
    place = {"tenant": access.tenant, "namespace": access.namespace}
    place |= {"collection": collection, "doc_id": doc_id}
    with access.ledger.write(actor=access.agent_id) as transaction:
        connection = transaction.connection
        old = connection.execute(DOCUMENTS.filter_by(**place)).first()
        if old:
            _require_replaceable(connection, access, old)
        fields = place | {
            "fleet_id": fleet_id or (old.fleet_id if old else access.home_fleet),
            "agent_id": old.agent_id if old else access.agent_id,
            "data": data,
            "summary": summary,
        }
        if old and old.summary != summary:
            fields |= {"embedder": None, "vector": None}
        mirror_id = _mirror(transaction, access, old, fields)
        saved = save(connection, old, transaction.now, **fields, mirror_id=mirror_id)
        _audit(connection, access, "doc_upsert", saved)
    embed_summaries(host, embedder_for(host, access), [saved])
    return saved


def delete_document(access: Access, collection: str, doc_id: str) -> bool:
    access.require_trust(ADMIN, "delete documents", writing=True)
    with access.ledger.write(actor=access.agent_id) as transaction:
        if not (old := find_document(access, collection, doc_id)):
            return False
        for mirror in _mirrors(transaction, old):
            transaction.delete(mirror, "document deleted")
        transaction.connection.execute(delete(documents).where(documents.c.id == old.id))
        _audit(transaction.connection, access, "doc_delete", old)
    return True


def _audit(connection: Connection, access: Access, action: str, document: Document) -> None:
    named = {"collection": document.collection, "name": document.doc_id}
    audit(connection, access, action, "document", document.id, **named)


def _summary(collection: str, data: Json) -> str | None:
    summary = data.get("summary")
    if summary is None:
        description = data.get("description") if collection == SKILLS else None
        return description[:MAX_CHARS] or None if isinstance(description, str) else None
    if not isinstance(summary, str) or not summary.strip() or len(summary) > MAX_CHARS:
        raise InvalidArguments(f"data.summary: must be text of 1 to {MAX_CHARS} characters")
    return summary


def _require_replaceable(connection: Connection, access: Access, old: Document) -> None:
    access.require_write(old.fleet_id)
    if old.agent_id not in (None, access.agent_id):
        author = connection.execute(AGENT, {"tenant": old.tenant, "agent": old.agent_id}).first()
        if author and (author.fleet_id or None) != access.home_fleet:
            access.require_trust(ADMIN, "replace a document of another fleet's agent")


def _mirrors(transaction: Transaction, old: Document | None) -> list[Memory]:
    if not old or not old.mirror_id:
        return []
    return transaction.find(select_memories(memories.c.id == old.mirror_id, LIVE))


def _mirror(
    transaction: Transaction, access: Access, old: Document | None, new: Json
) -> str | None:
    """Keep a document's body as a memory too, so that recall finds it."""
    collection, data = new["collection"], new["data"]
    body = data.get("content") or data.get("body")
    prose = isinstance(body, str) and body.strip() and len(body) <= MAX_CHARS
    for mirror in _mirrors(transaction, old):
        if (mirror.content, mirror.fleet_id) == (body, new["fleet_id"]):
            return mirror.id
        transaction.delete(mirror, "document replaced")
    if not prose or collection == SKILLS or collection.startswith("_"):
        return None
    mirror = replace(
        access.blank_memory(),
        content=body,
        fleet_id=new["fleet_id"],
        memory_type="fact",
        source=MIRROR,
        source_uri=f"memclaw-doc://{collection}/{new['doc_id']}",
    )
    write_memories(transaction, [mirror])
    return mirror.id


def embedder_for(host: Host, access: Access) -> Embedder:
    namespace = host.ledger.audiences(access.tenant, access.namespace)
    return host.index.embedder_of([audience.id for audience in namespace])


def embed_summaries(host: Host, embedder: Embedder, rows: Sequence[Any]) -> Json:
    """Give a vector to those that have none by the present model. Returns them by id."""
    stale = [
        row
        for row in rows
        if row.summary and row.embedder != embedder.identity and embedder.reads(row.summary)
    ][:_EMBEDDED_AT_ONCE]
    vectors = directions(embedder, [row.summary for row in stale])
    made = [
        {
            "target": row.id,
            "text": row.summary,
            "bytes": vectors[row.summary].astype(np.float32).tobytes(),
            "model": embedder.identity,
        }
        for row in stale
        if row.summary in vectors
    ]
    if made:
        with host.database.write() as connection:
            connection.execute(_SAVE_VECTOR, made)
    return {each["target"]: each["bytes"] for each in made}
