"""A chat message as hosts send it."""

from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, field_validator

from memory_server.fields import Moment, OptionalName

MAX_MESSAGE_CHARS = 1_000_000

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "toolresult": "tool",
    "function": "tool",
    "developer": "system",
    "custom": "system",
    "compactionsummary": "system",
}
_NOT_SPEECH = ("thinking", "reasoning", "tool_result", "tool_use", "toolCall", "toolResult")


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
        case {"text": inner} | {"content": inner}:
            return content_text(inner)
        case {"type": _}:
            return ""
    raise ValueError("must be a string, a list of parts or null")


class Message(BaseModel):
    role: Annotated[str, Field(max_length=64)] = "user"
    content: Annotated[
        str,
        Field(max_length=MAX_MESSAGE_CHARS),
        BeforeValidator(content_text, json_schema_input_type=str | list[Any] | None),
    ] = Field(validation_alias=AliasChoices("content", "text"), default="")
    name: OptionalName = Field(None, description="The speaker.")
    timestamp: Moment | None = Field(None, description="ISO 8601, or epoch seconds or ms.")
    id: OptionalName = Field(None, description="The caller's own id, unique in the namespace.")

    @field_validator("role")
    @classmethod
    def _usual_role(cls, role: str) -> str:
        role = role.strip().lower() or "user"
        return _ROLES.get(role, role)
