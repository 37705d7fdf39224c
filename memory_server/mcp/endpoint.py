"""`/mcp`: the gate, then the SDK's stateless transport."""

import asyncio
import gc
from typing import TYPE_CHECKING

import anyio.to_thread
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from memory_server.host import Host
from memory_server.http.endpoints import caller_of
from memory_server.http.wire import read_body, storable_text
from memory_server.mcp.view import View

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


def mcp_routes(host: Host) -> list[Route]:
    endpoint = _Endpoint(host)
    return [Route(path, endpoint, methods=["POST"]) for path in ("/mcp", "/mcp/")]


class _Endpoint:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._manager: asyncio.Future[StreamableHTTPSessionManager] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        body = await read_body(request)

        def admit() -> list[Message]:
            request.state.view = View.connect(self._host, caller_of(request), request.query_params)
            return [{"type": "http.request", "body": storable_text(body).encode()}]

        unread = await anyio.to_thread.run_sync(admit, limiter=request.app.state.workers)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        if self._manager is None:
            self._manager = asyncio.get_running_loop().create_future()
            running = asyncio.create_task(_run(self._manager))
            request.app.state.until_shutdown.callback(running.cancel)
        manager = await asyncio.shield(self._manager)
        await manager.handle_request(scope, replay, send)


async def _run(ready: "asyncio.Future[StreamableHTTPSessionManager]") -> None:
    """The manager has to be entered and left by one task, which outlives every request."""
    try:
        manager = await anyio.to_thread.run_sync(_load)
    except Exception as error:
        ready.set_exception(error)
        return
    async with manager.run():
        ready.set_result(manager)
        await anyio.sleep_forever()


def _load() -> "StreamableHTTPSessionManager":
    from memory_server.mcp.protocol import session_manager

    gc.freeze()  # as the server does with its other modules
    return session_manager()
