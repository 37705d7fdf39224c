"""The data exports of ChatGPT and Claude.ai."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from memory_server.api import validate
from memory_server.api.importing import Item, Job
from plugin_bridge.importers.conversations import Conversation, conversation_items
from plugin_bridge.importers.files import File
from plugin_bridge.importers.json_records import objects
from plugin_bridge.markdown import Unreadable

# ChatGPT's citations and widgets. That of an entity stands for the name in it.
_WIDGET = re.compile(
    r'\ue200(?:entity\ue202\["[^"\ue200]*+", ?"([^"\ue200]*+)")?[^\ue200\ue201]*+\ue201'
    r"|【\d[\d:]*+†[^【】]*+】|[\ue203-\ue206]"
)


def _from(*path: str) -> Any:
    return Field(None, validation_alias=AliasPath("message", *path))


class Node(BaseModel):
    parent: str | None = None
    role: str | None = _from("author", "role")
    time: Any = _from("create_time")
    parts: list[Any] | None = _from("content", "parts")
    recipient: str | None = _from("recipient")
    channel: str | None = _from("channel")
    hidden: bool | None = _from("metadata", "is_visually_hidden_from_conversation")

    @property
    def text(self) -> str:
        """Return what the user saw as a message. Speech is there as its transcription."""
        aside = self.recipient not in (None, "all") or self.channel not in (None, "final")
        if self.hidden or aside or self.role not in ("user", "assistant"):
            return ""
        parts = (part.get("text") if isinstance(part, dict) else part for part in self.parts or ())
        return _WIDGET.sub(r"\1", "\n".join(part for part in parts if isinstance(part, str)))


class ChatGPT(BaseModel):
    id: Any = Field(None, validation_alias=AliasChoices("conversation_id", "id"))
    create_time: Any = None
    mapping: dict[str, Node]
    current_node: str | None = None
    is_do_not_remember: bool | None = None


class ClaudeMessage(BaseModel):
    uuid: str
    parent_message_uuid: str | None = None
    sender: str
    created_at: Any = None
    text: str | None = None
    content: list[dict[str, Any]] | None = None


class Claude(BaseModel):
    uuid: str
    created_at: Any = None
    chat_messages: list[ClaudeMessage]
    current_leaf_message_uuid: str | None = None


def read_chatgpt(job: Job, file: File) -> Iterator[Item]:
    unwanted = 0
    for line, values in objects(job, file):
        with job.reading(str(file), line):
            chat = validate(ChatGPT, values)
            if chat.is_do_not_remember:
                unwanted += 1
                continue
            parents = {name: node.parent for name, node in chat.mapping.items()}
            messages = [
                {"id": name, "role": node.role, "content": text, "timestamp": node.time}
                for name in _branch(parents, chat.current_node, line)
                if (text := (node := chat.mapping[name]).text)
            ]
            yield from _items(job, chat.id, chat.create_time, messages)
    if unwanted:
        job.tell(f"{file}: conversations marked not to be remembered are left out: {unwanted:,}")


def read_claude(job: Job, file: File) -> Iterator[Item]:
    for line, values in objects(job, file):
        with job.reading(str(file), line):
            chat = validate(Claude, values)
            said = {each.uuid: each for each in chat.chat_messages}
            parents = {name: each.parent_message_uuid for name, each in said.items()}
            is_tree = any(parent in said for parent in parents.values())
            messages = []
            for name in _branch(parents, chat.current_leaf_message_uuid, line) if is_tree else said:
                each = said[name]  # its `text` has the reasoning and tool notices mixed in
                blocks = [block for block in each.content or () if block.get("type") == "text"]
                about = {"id": name, "role": each.sender, "timestamp": each.created_at}
                messages.append(about | {"content": blocks if each.content else each.text})
            yield from _items(job, chat.uuid, chat.created_at, messages)


def _branch(parents: Mapping[str, str | None], leaf: str | None, line: int) -> list[str]:
    """Follow the kept branch from its first message. Edits and retries leave others behind."""
    if leaf not in parents:
        answered = set(parents.values())
        leaf = max(reversed(list(parents)), key=lambda name: name not in answered, default=None)
    path = []
    while leaf is not None and leaf in parents:
        path.append(leaf)
        leaf = parents[leaf]
        if len(path) > len(parents):
            raise Unreadable("its messages answer each other in a circle", line)
    return path[::-1]


def _items(job: Job, name: Any, started: Any, messages: list[dict[str, Any]]) -> list[Item]:
    """Make a chat's items, dated in order. ChatGPT dates a reply before its prompt, or never."""
    talk = validate(Conversation, {"session_id": name, "timestamp": started, "messages": messages})
    for before, message in pairwise(talk.messages):
        times = filter(None, (before.timestamp, message.timestamp))
        message.timestamp = max(times, default=None)
    return conversation_items(job, talk)
