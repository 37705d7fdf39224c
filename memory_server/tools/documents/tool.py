"""The tool `doc`."""

from typing import Literal

from pydantic import Field

from memory_server.access import Access, Caller
from memory_server.fields import JsonObject, OptionalName
from memory_server.host import Host
from memory_server.records import iso_time
from memory_server.tools.documents import storage
from memory_server.tools.documents.search import (
    count_collections,
    embed_summaries,
    query_documents,
    search_documents,
)
from memory_server.tools.documents.storage import Document
from memory_server.tools.shapes import Json
from memory_server.tools.spec import Prose, ToolArguments, needed, tool

MAX_LIMIT, MAX_TOP_K = 100, 50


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


class DocRequest(DocFields):
    op: Literal["write", "read", "query", "delete", "list_collections", "search"]


@tool("doc", destructive=True, unlisted=("force",))
def doc(host: Host, caller: Caller, request: DocRequest) -> Json:
    """Keep JSON records that need exact look-up, by `collection` and `doc_id`. write replaces
    `data`; query filters by `where`; search finds by the meaning of `data.summary`. Shared skills
    are in the collection `skills`."""
    access = host.access(caller, agent_id=request.agent_id)
    match request.op:
        case "list_collections":
            return count_collections(access, request.fleet_id)
        case "search":
            return search(host, access, request)
        case "query":
            found = query(access, request, MAX_LIMIT)
            results = [{"doc_id": each.doc_id, "data": each.data} for each in found]
            return {"collection": request.collection, "count": len(found), "results": results}
    address = {"collection": request.collection, "doc_id": request.doc_id}
    if request.op == "write":
        saved = write(host, access, request)
        action = "created" if saved.created_at == saved.updated_at else "updated"
        return {"ok": True, **address, "action": action, "indexed": bool(saved.summary)}
    missing = "Not found: " + "/".join(request.address)
    if request.op == "delete":
        deleted = storage.delete_document(access, *request.address)
        return {"ok": True, **address, "deleted": True} if deleted else {"error": missing}
    if document := storage.find_document(access, *request.address):
        return {**address, "data": document.data, "updated_at": iso_time(document.updated_at)}
    return Prose(missing, found=False)


def write(host: Host, access: Access, request: DocFields) -> Document:
    saved = storage.write_document(
        access,
        *request.address,
        needed(request.data, "data"),
        fleet_id=request.fleet_id,
        force=request.force,
    )
    embed_summaries(host.database, host.embedder, [saved])
    return saved


def query(access: Access, request: DocFields, most: int) -> list[Document]:
    return query_documents(
        access,
        needed(request.collection, "collection"),
        request.fleet_id,
        request.where or {},
        (request.order_by, request.order),
        slice(request.offset, request.offset + min(max(request.limit, 1), most)),
    )


def search(host: Host, access: Access, request: DocFields) -> Json:
    found = search_documents(
        access,
        host.embedder,
        request.collection,
        request.fleet_id,
        needed(request.query, "query"),
        min(max(request.top_k, 1), MAX_TOP_K),
    )
    results = [
        {
            "collection": document.collection,
            "doc_id": document.doc_id,
            "data": document.data,
            "similarity": round(similarity, 4),
        }
        for document, similarity in found
    ]
    return {"collection": request.collection, "count": len(results), "results": results}
