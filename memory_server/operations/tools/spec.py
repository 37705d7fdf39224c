"""What makes an operation a tool, and the one way to call a tool by name."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args

from pydantic_core import from_json

from memory_server.access import Access, Caller
from memory_server.access.caller import DEFAULT_AGENT
from memory_server.core.errors import InvalidArguments, MemdockError, NotFound
from memory_server.core.fields import OptionalName
from memory_server.operation import Arguments, Logic, Operation, operation

if TYPE_CHECKING:
    from memory_server.host import Host

T = TypeVar("T")
Profile = Literal["minimal", "standard", "full"]
PROFILES: tuple[Profile, ...] = get_args(Profile)
PREFIXES = ("memory", "caura", "memclaw")

# The server checks these and names the limit in its error, so a listing saves their tokens.
_UNLISTED_KEYWORDS = {"title", "minLength", "maxLength", "minItems", "additionalProperties"}


class ToolArguments(Arguments):
    """The input of a tool. Its namespace comes from the key or connection, never a model."""

    agent_id: OptionalName = None

    def access(self, host: "Host", caller: Caller) -> Access:
        return host.access(caller, agent_id=self.agent_id)


class Prose(dict[str, Any]):
    """A result that a model reads as one sentence, and other operations as its fields."""

    def __init__(self, text: str, **fields: Any) -> None:
        super().__init__(fields)
        self.text = text


@dataclass(frozen=True)
class Tool(Operation):
    """An operation that models can call. Its `name` is `memory_` and its `short_name`."""

    short_name: str
    read_only: bool
    destructive: bool
    open_world: bool  # whether it reaches beyond the memory, as to a Git remote
    profile: Profile  # the smallest that lists it
    unlisted: tuple[str, ...]  # accepted, but left out of `schema`

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The input as a model sees it: no references, titles or null branches."""
        fields = self._whole_schema["properties"].items()
        listed = {name: each for name, each in fields if name not in self.unlisted}
        return self._whole_schema | {"properties": listed}

    @cached_property
    def _whole_schema(self) -> dict[str, Any]:
        full = self.input.model_json_schema()
        full.pop("description", None)
        return _compact(full, full.pop("$defs", {}))

    def understood(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Read arguments as models send them: null or "" for none, a list or object as text."""
        given, schema = {}, self._whole_schema
        for name, value in arguments.items():
            kind = schema["properties"].get(name, {}).get("type")
            if isinstance(value, str) and kind in ("array", "object"):
                with suppress(ValueError):
                    value = from_json(value, allow_inf_nan=False)
            if value is not None and (value != "" or name in schema.get("required", ())):
                given[name] = value
        return given


def _compact(schema: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    schema = dict(schema)
    branches = [each for each in schema.pop("anyOf", ()) if each.get("type") != "null"]
    if len(branches) == 1:
        schema = branches[0] | schema
    elif branches:
        schema["anyOf"] = [_compact(each, shared) for each in branches]
    if reference := schema.pop("$ref", None):
        schema = shared[reference.rpartition("/")[2]] | schema
    if "items" in schema:
        schema["items"] = _compact(schema["items"], shared)
    if "properties" in schema:
        fields = schema["properties"].items()
        schema["properties"] = {name: _compact(each, shared) for name, each in fields}
    return {k: v for k, v in schema.items() if k not in _UNLISTED_KEYWORDS and v is not None}


def tool(
    short_name: str,
    *routes: str,
    read_only: bool = False,
    destructive: bool = False,
    open_world: bool = False,
    profile: Profile = "standard",
    unlisted: tuple[str, ...] = (),
) -> Callable[[Logic], Tool]:
    """Make a tool, as `operation` makes an operation. A model reads the function's docstring."""

    def define(logic: Logic) -> Tool:
        plain = vars(operation(*routes)(logic))
        plain["name"] = f"memory_{short_name}"
        plain["description"] = " ".join(plain["description"].split())
        return Tool(
            **plain,
            short_name=short_name,
            read_only=read_only,
            destructive=destructive,
            open_world=open_world,
            profile=profile,
            unlisted=unlisted,
        )

    return define


def tools(host: "Host", profile: Profile = "full") -> list[Tool]:
    """The tools that a profile lists, those of the smaller profiles first."""
    every = [each for each in host.operations.values() if isinstance(each, Tool)]
    included = PROFILES[: PROFILES.index(profile) + 1]
    return [each for level in included for each in every if each.profile == level]


def find_tool(host: "Host", name: str) -> Tool:
    prefix, _, rest = name.partition("_")
    found = host.operations.get(f"memory_{rest if prefix in PREFIXES else name}")
    if not isinstance(found, Tool):
        raise NotFound("There is no such tool")
    return found


def call_tool(
    host: "Host",
    caller: Caller,
    name: str,
    arguments: Mapping[str, Any],
    *,
    must_find: bool = False,
) -> dict[str, Any] | str:
    """Run a tool as a model calls it. With `must_find`, an answer that what was asked for is
    missing is raised as `NotFound`."""
    started = time.perf_counter()
    found = find_tool(host, name)
    given = found.understood(arguments)
    for wall in ("tenant_id", "namespace"):  # set by the key or the connection, never by a model
        given.pop(wall, None)
    # Where `agent_id` names the target, as in a keystone, the caller has a field of its own.
    who = "agent_id" if issubclass(found.input, ToolArguments) else "caller_agent_id"
    given[who] = given.get(who) or DEFAULT_AGENT
    result = found(host, caller, given)
    latency = round((time.perf_counter() - started) * 1000)
    if isinstance(result, Prose):
        if must_find and result.get("found") is False:
            raise NotFound(result.text)
        return f"{result.text}\n\n_latency_ms: {latency}"
    return {**result, "_latency_ms": latency}


def needed(value: T | None, name: str) -> T:
    """Require an argument that only some of a tool's ops take."""
    if value is None or value == "":
        raise InvalidArguments(f"{name}: is needed")
    return value


@contextmanager
def coded(kind: type[MemdockError], code: str) -> Iterator[None]:
    """Give an error the code that Caura's tool gives it."""
    try:
        yield
    except kind as error:
        error.code = code
        raise
