"""A chat message as hosts send it, and the cleaning of its text."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from memory_server.core.fields import Moment, OptionalName
from memory_server.text.envelopes import strip_envelopes
from memory_server.text.secrets import Chat, redact
from memory_server.text.terms import UNSPACED

MAX_MESSAGE_CHARS = 1_000_000

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "bot": "assistant",
    "model": "assistant",
    "toolresult": "tool",
    "function": "tool",
    "developer": "system",
    "custom": "system",
    "compactionsummary": "system",
}
_NOT_SPEECH = ("thinking", "reasoning", "tool_result", "tool_use", "toolCall", "toolResult")
_KNOWN_ROLES = {*_ROLES, *_ROLES.values()}
_TEXT_FIELDS = ("content", "text", "parts")
_SPEAKER_FIELDS = ("from", "author", "sender", "speaker")
_CALL_FIELDS = ("tool_calls", "toolCalls", "function_call")
_TWO_WORDS = re.compile(rf"[^\W\d] [^\W\d]|[{UNSPACED}]{{2}}")

_SHORTEST_FILE = 1000  # characters; a public key is shorter, and stays
_BREAK = r"(?:\r?\n|(?:\\r)?\\n)[ \t]{0,16}+"
_SIGN = r"[A-Za-z0-9+/]"
_DATA = (
    rf"(?:(?:{_SIGN}{{60,80}}+{_BREAK}){{2,}}+(?:{_SIGN}{{1,80}}+(?![^\r\n\\\"')<=]))?"
    r"|(?:[\w+/-]|\\/|%2[BF]){60,}+)={0,2}"
)
_BASE64 = re.compile(
    rf"data:(?P<type>[\w.+-]{{1,40}}+/[\w.+-]{{1,100}}+)(?:;[\w=.-]{{1,60}}){{0,3}};base64,"
    rf"{_DATA}"
    rf"|(?<![\w+/-]){_DATA}",
    re.ASCII,
)
_HINT = re.compile(r"(?<![\w+/-])[\w+/-]{60}", re.ASCII)
_NOT_HEX = re.compile(
    r"[G-Z][g-z]\d|[g-z][G-Z]\d|AAAA[g-z]"
)  # nor a gene, a number or a ruled line


def content_text(content: Any) -> str:
    """What was said, from a string, a list of parts or null. Images and tool parts say nothing."""
    match content:
        case None:
            return ""
        case str():
            return content
        case list():
            return "\n".join(filter(None, map(content_text, content)))
        case {"type": kind} if kind in _NOT_SPEECH:
            return ""
        case {"thought": True}:
            return ""
        case {"text": inner} | {"content": inner} | {"transcript": inner}:
            return content_text(inner)
        case {"type": _}:
            return ""
    raise ValueError("must be a string, a list of parts or null")


def _may_be_text(part: Any) -> bool:
    return not isinstance(part, dict) or bool(part.keys() & {"text", "content", "transcript"})


class Message(BaseModel):
    role: Annotated[str, Field(max_length=64)] = "user"
    content: Annotated[
        str,
        Field(max_length=MAX_MESSAGE_CHARS),
        BeforeValidator(content_text, json_schema_input_type=str | list[Any] | None),
    ] = Field("", description="Also read from `text` or `parts`.")
    name: OptionalName = Field(None, description="The speaker.")
    timestamp: Moment | None = Field(
        None,
        description="ISO 8601, or epoch seconds or ms.",
        validation_alias=AliasChoices("timestamp", "created_at", "createdAt"),
    )
    id: OptionalName = Field(None, description="The caller's own id, unique in the namespace.")

    @model_validator(mode="before")
    @classmethod
    def _usual_fields(cls, given: Any) -> Any:
        """Read the text and the speaker from the fields that other programs have for them."""
        if not isinstance(given, dict):
            return given
        content = given.get("content") or given.get("text") or given.get("content")
        if not content and (parts := given.get("parts")):
            content = list(filter(_may_be_text, parts)) if isinstance(parts, list) else parts
        usual = {}
        for key in ("type", *_SPEAKER_FIELDS):
            if isinstance(who := given.get(key), str) and who.lower() in _KNOWN_ROLES:
                usual["role"] = who
            elif who and isinstance(who, str | int) and key != "type":
                usual["name"] = str(who)
        role = str(given.get("role", usual.get("role"))).lower()
        if _ROLES.get(role, role) == "tool":
            try:
                content = content_text(content)
            except ValueError:
                content = json.dumps(content, ensure_ascii=False)
        return usual | given | {"content": content}

    @field_validator("role")
    @classmethod
    def _usual_role(cls, role: str) -> str:
        role = role.strip().lower() or "user"
        return _ROLES.get(role, role)


class WholeMessage(Message):
    """A message that is refused if its text may be in a field that is not read."""

    model_config = ConfigDict(from_attributes=True)

    @model_validator(mode="before")
    @classmethod
    def _text_is_found(cls, given: Any) -> Any:
        if not isinstance(given, dict) or any(map(given.get, _TEXT_FIELDS)):
            return given
        role = str(given.get("role", "user")).lower()
        role, unread = _ROLES.get(role, role), [key for key in given if key not in cls.model_fields]
        if given.keys() & {*_TEXT_FIELDS, *_CALL_FIELDS}:
            # Ids and names may stand beside an empty text, and reasoning beside an empty reply.
            by_person = "role" in given and role == "user"
            unread = [key for key in unread if by_person and _is_prose(key, given[key])]
        speech = role in ("user", "assistant", "tool")
        if unread and speech and ("role" in given or not _is_other_item(given)):
            named = ", ".join(key[:40] for key in unread)
            raise ValueError(f"has no `content`, and no text is read from: {named[:200]}")
        return given


def _is_prose(key: str, value: Any) -> bool:
    return isinstance(value, str) and key not in _SPEAKER_FIELDS and bool(_TWO_WORDS.search(value))


def _is_other_item(given: dict[str, Any]) -> bool:
    """Tell whether this is a call or reasoning, which some APIs list between messages."""
    return str(given.get("type", "message")).lower() not in {"message", *_KNOWN_ROLES}


def clean_text(text: str, role: str | None = None) -> str:
    """Remove a host's envelopes, pasted files and secrets from a message."""
    return redact(without_base64(strip_envelopes(text, role))).strip()


def clean_texts(messages: Iterable[tuple[str, str]], chat: Chat | None = None) -> list[str]:
    """Clean each `(role, text)` of a conversation, in the light of those before it."""
    bare = [(role, without_base64(strip_envelopes(text, role)).strip()) for role, text in messages]
    return (chat or Chat()).redact(bare)


def without_base64(text: str) -> str:
    """Replace files that were pasted as base64 with a short marker."""
    return _BASE64.sub(_marker, text) if _HINT.search(text) else text


def _marker(found: re.Match[str]) -> str:
    if found["type"]:
        return f"[{found['type']} data omitted]"
    is_file = len(found[0]) >= _SHORTEST_FILE and _NOT_HEX.search(found[0])
    return "[base64 data omitted]" + found[0][len(found[0].rstrip()) :] if is_file else found[0]
