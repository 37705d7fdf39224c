"""`/memory`: see what a conversation's memory holds, correct its profile, and forget from it."""

import re
from dataclasses import replace

from memory_server.api import Caller, Forbidden, Host, InvalidArguments, NotFound, one_line
from plugin_bridge.openclaw.scope import Scope

_SHOWN = 10
_ID_CHARS = 8
_ID = re.compile(r"[0-9a-f]{8}[0-9a-f-]*")
_USAGE = (
    "/memory WORDS searches, /memory forget ID removes a memory, and /memory profile shows what "
    "goes with every prompt."
)
_PROFILE_USAGE = (
    "/memory profile takes add TEXT, edit ID TEXT, pin ID, unpin ID, drop ID and facts."
)
_CHANGE = re.compile(r"(add|edit|pin|unpin|drop)\s+(.+)", re.IGNORECASE | re.DOTALL)


def answer(host: Host, caller: Caller, scope: Scope, speaker: str | None, text: str) -> str:
    words = text.lower().replace(",", " ").split()
    if words[:1] == ["forget"]:
        return _forget(host, caller, scope, words[1:])
    if words[:1] == ["profile"]:
        return _profile(host, caller, scope, speaker, " ".join(text.split()[1:]))
    access = host.access(caller, **scope.within)
    if words:
        asked = {"query": text, "top_k": _SHOWN, **scope.within}
        items = host.run("retrieve", caller, asked)["items"]
        found = access.memories(item["source_ids"][0] for item in items if item["source_ids"])
    else:
        tied = replace(caller, namespace=access.namespace)
        newest = {"agent_id": access.agent_id, "scope": None, "limit": _SHOWN}
        found = access.memories(m["id"] for m in host.run("page_memories", tied, newest)["items"])
    lines = [
        f"{m.id[:_ID_CHARS]} {m.timestamp:%Y-%m-%d} "
        + one_line(f"{m.author or m.memory_type}: {m.content}", 200)
        for m in found
    ]
    return "\n".join([*(lines or ["Nothing found."]), "", _USAGE])


def _profile(host: Host, caller: Caller, scope: Scope, speaker: str | None, text: str) -> str:
    if change := _CHANGE.fullmatch(text):
        return _change(host, caller, scope, speaker, change[1].lower(), change[2])
    asked = {"speaker": speaker, **scope.within}
    first, _, topic = text.lower().partition(" ")
    if first == "facts":
        listed = host.run("list_facts", caller, asked | {"topic": topic, "limit": _SHOWN})
        lines = [f"{line['id']} {one_line(line['text'], 200)}" for line in listed["facts"]]
        counts = (f"{name} {count}" for name, count in listed["topics"].items())
        lines += [f"/memory profile facts TOPIC: {', '.join(counts)}"] if listed["topics"] else []
    else:
        lines = [
            f"{line['id'][-_ID_CHARS:]} {line['timestamp'][:10]} {one_line(line['text'])}"
            + (" (pinned)" if line["pinned"] else "")
            for line in host.run("read_profile", caller, asked)["lines"]
        ]
    return "\n".join([*(lines or ["Nothing here yet."]), "", _PROFILE_USAGE])


def _change(
    host: Host, caller: Caller, scope: Scope, speaker: str | None, verb: str, rest: str
) -> str:
    """Change a line of a person's own profile, whichever agent they told it to."""
    if scope.is_group and not scope.by_owner:
        return "Only the owner can change a group's profile."
    line_id, _, text = rest.partition(" ")
    asked = {"id": line_id, "text": text, "speaker": speaker, **scope.within}
    if verb == "add":  # outside a group, under whichever name its person writes
        asked |= {"text": rest, "speaker": speaker if scope.is_group else None}
    try:
        try:
            line = host.run(f"{verb}_fact", caller, asked)
        except Forbidden:
            line = host.run(f"{verb}_fact", caller, asked | {"agent_id": None})
    except (NotFound, InvalidArguments) as error:
        return f"{error.message}. Nothing was changed."
    where = "In the profile" if line["in_profile"] else "Not in the profile"
    return f"{where}: {one_line(line['text'])}"


def _forget(host: Host, caller: Caller, scope: Scope, prefixes: list[str]) -> str:
    """Forget from a person's own memory, whatever their agent's trust level."""
    if scope.is_group and not scope.by_owner:
        return "Only the owner can remove a group's memories."
    if not 0 < len(prefixes) <= 50 or not all(map(_ID.fullmatch, prefixes)):
        return _USAGE
    try:
        done = host.run("forget_for_person", caller, {"id_prefixes": prefixes, **scope.within})
    except NotFound as error:
        return error.message
    count = len(done["ids"])
    return f"Forgot {count} {'memory' if count == 1 else 'memories'}.{done['note']}"
