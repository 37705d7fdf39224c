"""What one connection is: who calls, in which namespace, and which tools it sees."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from memory_server.access import Caller
from memory_server.core.errors import Forbidden, InvalidArguments, NotFound
from memory_server.core.fields import OptionalName
from memory_server.core.settings import Section
from memory_server.host import Host
from memory_server.operation import Arguments, operation, validate
from memory_server.operations.project import InProject, note_given
from memory_server.operations.tools.chinese import DESCRIPTIONS
from memory_server.operations.tools.spec import Profile, Tool, call_tool, find_tool, tools

Language = Literal["en", "zh"]
Results = Literal["compact", "full"]

_EVERYWHERE = {
    "type": "boolean",
    "description": "Use the user's own memory, which every project reads, not this project's.",
}
_TAKE_EVERYWHERE = ("write", "list", "doc", "stats", "review", "profile", "keystones_set")
# These act on what an id names. Any other tool would carry the project's words out of it.
_FOLLOW_AN_ID = ("manage", "doc", "entity_get", "review", "profile")


class McpSettings(Section):
    """MCP"""

    tool_profile: Profile = "standard"
    """The tools listed when a connection names no profile: `minimal`, `standard` or `full`."""
    tool_prefix: Literal["memory", "caura", "memclaw"] = "memory"
    """`caura` lists `memory_write` as `caura_write`. The tools answer to either name."""
    tool_language: Language = "en"
    """Language of the tool descriptions and server instructions: `en` or `zh`."""


class Listing(Arguments):
    profile: Profile | None = None
    language: Language | None = None


class _Query(Listing, InProject):
    namespace: OptionalName = None
    agent: OptionalName = None
    results: Results = "compact"
    coding: bool = False


@dataclass(frozen=True)
class View:
    host: Host
    caller: Caller
    profile: Profile
    language: Language
    prefix: str
    results: Results = "compact"

    @classmethod
    def of(cls, host: Host, caller: Caller, listing: Listing) -> Self:
        usual = host.settings.section(McpSettings)
        profile = listing.profile or usual.tool_profile
        return cls(
            host, caller, profile, listing.language or usual.tool_language, usual.tool_prefix
        )

    @classmethod
    def connect(cls, host: Host, caller: Caller, query: Mapping[str, str]) -> Self:
        """Open a view inside one tenant. The URL can only narrow what the key allows."""
        chosen = validate(_Query, query)
        if caller.kind == "admin":
            raise Forbidden("MCP takes a key of one tenant, not an admin key")
        if caller.kind == "owner":
            caller = replace(caller, kind="tenant")
        caller = replace(caller, coding=chosen.coding)
        if chosen.namespace:
            caller = replace(caller, namespace=host.access(caller, chosen.namespace).namespace)
        if chosen.agent and chosen.agent != caller.agent_id:
            if caller.kind != "tenant":
                raise Forbidden("This key cannot act as that agent")
            caller = replace(caller, kind="agent", agent_id=chosen.agent)
        return replace(cls.of(host, chosen.caller(caller), chosen), results=chosen.results)

    def tools(self) -> dict[str, Tool]:
        """Return the tools by the names that they are listed under."""
        return {f"{self.prefix}_{each.short_name}": each for each in tools(self.host, self.profile)}

    def lists(self, short_name: str) -> bool:
        return f"{self.prefix}_{short_name}" in self.tools()

    def description(self, tool: Tool) -> str:
        translated = DESCRIPTIONS.get(tool.short_name) if self.language == "zh" else None
        return translated or tool.description

    def schema(self, tool: Tool) -> dict[str, Any]:
        if not self.caller.also_reads or tool.short_name not in _TAKE_EVERYWHERE:
            return tool.schema
        return tool.schema | {"properties": tool.schema["properties"] | {"everywhere": _EVERYWHERE}}

    def callers(self) -> list[Caller]:
        """Return the caller, and then the same in each namespace that its project also reads."""
        others = self.caller.also_reads
        return [self.caller, *(replace(self.caller, namespace=n, also_reads=()) for n in others)]

    def call(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any] | str:
        tool = find_tool(self.host, name)
        if arguments.get("op") in ("delete", "bulk_delete", "transition"):
            # Before, as the delete looks for the request in the project that it came from.
            listed = arguments.get("memory_ids")
            ids = listed if isinstance(listed, list) else [arguments.get("memory_id")]
            note_given(self.host, self.caller, [{"id": each} for each in ids])
        result = self._run(tool, arguments)
        if tool.short_name != "recall":  # which notes what it serves
            note_given(self.host, self.caller, result)
        return result

    def _run(self, tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any] | str:
        if not self.lists(tool.short_name):
            raise Forbidden(f"That tool is in the {tool.profile} profile; this is {self.profile}")
        callers = self.callers()
        if arguments.get("everywhere") in (True, "true"):
            callers = callers[-1:]
        elif callers[1:] and (tool.short_name, arguments.get("op")) == ("keystones_set", "set"):
            raise InvalidArguments(
                "everywhere: a keystone holds in all projects, so pass true if the user wants "
                f"that. For this project alone, use {self.prefix}_write"
            )
        *nearer, last = callers if tool.short_name in _FOLLOW_AN_ID else callers[:1]
        for caller in nearer:
            with suppress(NotFound):  # an id from a recall may be of the user's own memory
                return call_tool(self.host, caller, tool.name, arguments, must_find=True)
        return call_tool(self.host, last, tool.name, arguments)


@operation("GET /api/v1/tool-descriptions")
def tool_descriptions(host: Host, caller: Caller, request: Listing) -> dict[str, str]:
    """The description of each tool, by the name that MCP lists it under."""
    view = View.of(host, caller, request)
    return {name: view.description(tool) for name, tool in view.tools().items()}
