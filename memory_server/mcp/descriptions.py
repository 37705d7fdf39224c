"""`GET /api/v1/tool-descriptions`."""

from memory_server.access import Caller
from memory_server.host import Host
from memory_server.mcp.view import Listing, View
from memory_server.operation import operation


@operation("GET /api/v1/tool-descriptions")
def tool_descriptions(host: Host, caller: Caller, request: Listing) -> dict[str, str]:
    """The description of each tool, by the name that MCP lists it under."""
    view = View.of(host, caller, request)
    return {name: view.description(tool) for name, tool in view.tools().items()}
