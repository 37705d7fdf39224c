"""`/mem/uploads/presign`, the upload itself, and `/mem/sources`, which imports it as notes."""

import hashlib
import re
import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import Field
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import Response

from memory_server.api import (
    BadRequest,
    Caller,
    Host,
    InvalidArguments,
    Name,
    NotFound,
    OptionalName,
    RateLimited,
    TooLarge,
    iso_time,
    operation,
)
from memory_server.api.importing import Item, Job, Run, key_of, write
from memory_server.api.web import MAX_BODY_BYTES
from plugin_bridge.everme.writing import CamelCase
from plugin_bridge.importers.notes import note_memory, sections
from plugin_bridge.markdown import MAX_NOTE_BYTES, parse_note

UPLOADS = "/api/v1/mem/uploads"
_SECONDS = 900
_MOST_SECTIONS = 20_000
_MOST_WAITING, _MOST_WAITING_BYTES = 100, 2 * MAX_BODY_BYTES  # of one tenant
_FORM_BYTES = 65_536
_FILE_MARK = re.compile(r'^<!-- everme:file rel="(.{1,1000})" -->$', re.MULTILINE)


@dataclass
class Upload:
    caller: Caller
    size: int
    sha256: str
    expires_at: float
    content: bytes | None = None


@dataclass
class Waiting:
    """Uploads that wait to be imported: in memory, so that no secret in one reaches the disk."""

    uploads: dict[str, Upload] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, new: Upload) -> str:
        with self.lock:
            self.uploads = {k: u for k, u in self.uploads.items() if u.expires_at > time.time()}
            sizes = [u.size for u in self.uploads.values() if u.caller.tenant == new.caller.tenant]
            if len(sizes) >= _MOST_WAITING or sum(sizes) + new.size > _MOST_WAITING_BYTES:
                raise RateLimited("Too many uploads wait; finish them, or let them expire")
            self.uploads[key := secrets.token_urlsafe()] = new
        return key

    def find(self, key: str) -> Upload:
        if (upload := self.uploads.get(key)) and upload.expires_at > time.time():
            return upload
        raise NotFound("There is no such upload, or it has expired; upload it again")

    def take(self, key: str, caller: Caller) -> bytes:
        with self.lock:
            upload = self.find(key)
            if upload.caller != caller or upload.content is None:
                raise NotFound("This key has uploaded nothing under that objectKey")
            del self.uploads[key]
        return upload.content


class PresignRequest(CamelCase):
    size_bytes: int = Field(ge=1, le=MAX_BODY_BYTES)
    content_hash: str = Field(pattern="^[0-9a-fA-F]{64}$")
    base_url: str


@operation()
def presign(host: Host, caller: Caller, request: PresignRequest) -> dict[str, Any]:
    host.access(caller).require_write(None)
    expires_at = time.time() + _SECONDS
    key = host.singleton(Waiting).add(
        Upload(caller, request.size_bytes, request.content_hash, expires_at)
    )
    return {
        "objectKey": key,
        "uploadUrl": f"{request.base_url}{UPLOADS}/{key}",
        "formFields": {},
        "maxSize": MAX_BODY_BYTES,
        "expiresAt": iso_time(expires_at),
    }


async def receive(request: Request) -> Response:
    """Take the announced file, and no other. The client sends no token; the address is secret."""
    upload = request.app.state.host.singleton(Waiting).find(request.path_params["key"])
    if not 0 < int(request.headers.get("content-length", 0)) <= upload.size + _FORM_BYTES:
        raise TooLarge("The upload needs a Content-Length that fits its sizeBytes")
    parser = MultiPartParser(request.headers, request.stream(), max_files=1)
    parser.spool_max_size = upload.size + _FORM_BYTES  # so it never spills to a temporary file
    try:
        form = await parser.parse()
    except (KeyError, MultiPartException):
        raise BadRequest("The upload must be multipart/form-data with one file") from None
    content = await file.read() if isinstance(file := form.get("file"), UploadFile) else b""
    await form.close()
    if (len(content), hashlib.sha256(content).hexdigest()) != (upload.size, upload.sha256.lower()):
        raise InvalidArguments("file: does not have the announced sizeBytes and contentHash")
    upload.content = content
    return Response(status_code=204)


class SourceRequest(CamelCase):
    object_key: Name
    title: Name
    document_key: OptionalName = None
    """The same in each version of a document, which then updates its memories."""


@operation()
def sources(host: Host, caller: Caller, request: SourceRequest) -> dict[str, Any]:
    access = host.access(caller).enrolled()
    access.require_write(access.home_fleet)
    content = host.singleton(Waiting).take(request.object_key, caller)
    digest = hashlib.sha256(content).hexdigest()
    document = request.document_key or digest
    job = Job(Path("upload"), lambda _: None, access.tenant, access.namespace, access.agent_id)
    items = list(islice(_items(job, document, request.title, content), _MOST_SECTIONS + 1))
    if len(items) > _MOST_SECTIONS:
        raise TooLarge(f"The upload has more than {_MOST_SECTIONS:,} sections; split it")
    run = Run(host.database, job, "everme")
    sum(write(run, items))
    return {
        "id": run.id,
        "agentId": access.agent_id,
        "title": request.title,
        "objectKey": request.object_key,
        "sizeBytes": len(content),
        "contentHash": digest,
        "documentKey": document,
        "createdAt": iso_time(run.started_at),
    }


def _items(job: Job, document: str, title: str, content: bytes) -> Iterator[Item]:
    """Split an upload into sections. `evercli import` joins many files, each after a mark."""
    try:
        whole, *marked = _FILE_MARK.split(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidArguments("The upload is not UTF-8 text; save it as UTF-8") from None
    if len(marked) > 2 * _MOST_SECTIONS:
        raise TooLarge(f"The upload has more than {_MOST_SECTIONS:,} files; split it")
    for path, text in zip(marked[::2], marked[1::2], strict=True) if marked else [("", whole)]:
        if len(text) > MAX_NOTE_BYTES:
            raise TooLarge(f"A file in the upload is over {MAX_NOTE_BYTES:,} characters; split it")
        note = parse_note(text, PurePosixPath(path).stem or title)
        memory = note_memory(job, path, note, job.blank())
        for part, name in sections(memory, note.name, index=note.name == "MEMORY"):
            yield Item(key_of(job.tenant, job.namespace, job.agent_id, document, path, name), part)
