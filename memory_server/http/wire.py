"""JSON in and out, within limits."""

import re
from typing import Any

import orjson
from pydantic import BaseModel
from pydantic_core import from_json
from starlette.requests import Request
from starlette.responses import Response

from memory_server.core.errors import InvalidArguments, MemdockError, TooLarge

MAX_BODY_BYTES = 32 * 1024 * 1024

# JavaScript hosts that cut text inside an emoji send half a pair. Neither that nor NUL is storable.
_ESCAPES = re.compile(
    r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..|\\u0000", re.IGNORECASE | re.ASCII
)


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"body: larger than {MAX_BODY_BYTES // 2**20} MiB")


async def read_body(request: Request) -> bytes:
    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_size(len(body))
    return bytes(body)


def storable_text(body: bytes) -> str:
    try:
        return _ESCAPES.sub(lambda found: found[1] or "\ufffd", body.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidArguments("body: not UTF-8 text") from None


def parse_object(body: bytes) -> dict[str, Any]:
    """Parse a JSON object, nested to at most 200 levels."""
    if not body:
        return {}
    try:
        value = from_json(storable_text(body), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidArguments(f"body: not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise InvalidArguments("body: must be a JSON object")
    return value


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, _plain, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else str(value)


def json_response(value: Any, status: int = 200) -> Response:
    if status == 204:
        return Response(status_code=204)
    return Response(to_json(value), status, media_type="application/json")


def error_response(error: MemdockError) -> Response:
    response = json_response(error.body(), error.status)
    if wait := (error.details or {}).get("retry_after_seconds"):
        response.headers["Retry-After"] = str(wait)
    return response
