"""The tool `doc`."""

from typing import Literal

from memory_server.access import Caller
from memory_server.core.errors import NotFound
from memory_server.core.records import iso_time
from memory_server.host import Host
from memory_server.operation import operation
from memory_server.operations.documents import storage
from memory_server.operations.documents.search import (
    collection_sizes,
    query_documents,
    search_documents,
)
from memory_server.operations.documents.storage import DocFields, document_json
from memory_server.operations.memories.shapes import Json
from memory_server.operations.tools.spec import Prose, tool

MAX_LIMIT = 100


class DocRequest(DocFields):
    op: Literal["write", "read", "query", "delete", "list_collections", "search"]


@tool("doc", destructive=True, unlisted=("force",))
def doc(host: Host, caller: Caller, request: DocRequest) -> Json:
    """Keep JSON records that need exact look-up, by `collection` and `doc_id`. write replaces
    `data`; query filters by `where`; search finds by the meaning of `data.summary`. Shared skills
    are in the collection `skills`."""
    access = request.access(host, caller)
    match request.op:
        case "list_collections":
            sizes = collection_sizes(access, request.fleet_id)
            listed = [{"name": name, "count": count} for name, count in sizes.items()]
            return {"collections": listed, "count": len(listed)}
        case "search":
            results = search_documents(host, access, request)
            return {"collection": request.collection, "count": len(results), "results": results}
        case "query":
            found = query_documents(access, request, MAX_LIMIT)
            results = [{"doc_id": each.doc_id, "data": each.data} for each in found]
            return {"collection": request.collection, "count": len(found), "results": results}
    address = {"collection": request.collection, "doc_id": request.doc_id}
    if request.op == "write":
        saved = storage.write_document(host, access, request)
        action = "created" if saved.created_at == saved.updated_at else "updated"
        return {"ok": True, **address, "action": action, "indexed": bool(saved.summary)}
    missing = "Not found: " + "/".join(request.address)
    if request.op == "delete":
        deleted = storage.delete_document(access, *request.address)
        return {"ok": True, **address, "deleted": True} if deleted else {"error": missing}
    if document := storage.find_document(access, *request.address):
        return {**address, "data": document.data, "updated_at": iso_time(document.updated_at)}
    return Prose(missing, found=False)


@operation()
def write_document(host: Host, caller: Caller, request: DocFields) -> Json:
    """Create or replace a document, and return all of it."""
    return document_json(storage.write_document(host, request.access(host, caller), request))


@operation()
def read_document(host: Host, caller: Caller, request: DocFields) -> Json:
    """Read one document."""
    if not (found := storage.find_document(request.access(host, caller), *request.address)):
        raise NotFound("No document of that collection has that id")
    return document_json(found)


@operation()
def browse_documents(host: Host, caller: Caller, request: DocFields) -> Json:
    """The collections, and a page of the one that is named or else of the first."""
    access = request.access(host, caller)
    sizes = collection_sizes(access)
    chosen = request.collection or next(iter(sizes), None)
    page = DocFields(collection=chosen, limit=request.limit, offset=request.offset)
    found = query_documents(access, page, MAX_LIMIT) if chosen else []
    return {
        "collections": sizes,
        "collection": chosen,
        "documents": [document_json(each) for each in found],
        "total": sizes.get(chosen or "", 0),
    }


@operation()
def list_documents(host: Host, caller: Caller, request: DocFields) -> list[Json]:
    """List up to 1,000 documents of a collection whose fields equal `where`."""
    found = query_documents(request.access(host, caller), request, 1000)
    return [document_json(each) for each in found]
