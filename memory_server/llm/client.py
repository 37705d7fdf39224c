"""Calls with time-outs, retries, bounded concurrency and a daily cap."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import Engine

from memory_server.core.errors import MemdockError
from memory_server.core.settings import Settings
from memory_server.core.worker import backoff
from memory_server.llm import providers
from memory_server.llm.cache import ReplyCache
from memory_server.llm.failures import BadReply, Busy, Refused, TimedOut
from memory_server.llm.providers import Message, Reply, Request
from memory_server.llm.replies import ModelT, parse, shape_of, without_thinking
from memory_server.llm.settings import LLMSettings
from memory_server.llm.usage import Meter, Usage, today

T = TypeVar("T")
Prompt = str | Sequence[Message]

FIRST_BACKOFF_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 30
CHARS_PER_TOKEN = 4  # where a server reports no usage
MORE_ROOM = 4  # times the caller's limit, since reasoning counts against it
_PROVIDERS: dict[str, Callable[[LLMSettings], providers.Provider]] = {
    "anthropic": providers.Anthropic,
    "ollama": providers.Ollama,
}


class _CutOff(BadReply):
    """The reply stopped at a length limit."""


@dataclass
class _Shared:
    settings: LLMSettings
    provider: providers.Provider
    meter: Meter
    slots: threading.Semaphore
    cache: ReplyCache | None = None
    last_failure: str | None = None
    steps: Counter[str] = field(default_factory=Counter)


class LLM:
    """The client of the configured model. Safe to share between threads. An outage, a hang or the
    cap raises `Unavailable`; a reply that stays unusable raises `BadReply`. Both are
    `RuntimeError`s."""

    def __init__(self, shared: _Shared, caller: str = "host") -> None:
        self._shared = shared
        self._caller = caller
        self.model = shared.provider.model
        self.provider = shared.settings.chosen
        self.concurrency = shared.settings.concurrency
        self.url = shared.settings.url
        self.steps = shared.steps  # "answered", and "given up" for want of a usable reply

    def named(self, caller: str) -> "LLM":
        """The same client, with its usage counted under this name."""
        return LLM(self._shared, caller)

    def cache_replies(self, folder: Path) -> None:
        """Answer repeated requests from disk. For benchmarks: forgetting does not reach it."""
        self._shared.cache = ReplyCache(folder, f"{self.provider}/{self.model} at {self.url}")

    def usage(self, *, all_days: bool = False) -> dict[str, Usage]:
        """Usage by caller in the current UTC day."""
        return self._shared.meter.by_caller(None if all_days else today())

    @property
    def problem(self) -> str | None:
        """Why calls are failing now, if they are."""
        return self._shared.meter.cap_reached(today()) or self._shared.last_failure

    def complete(
        self,
        prompt: Prompt,
        *,
        system: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> str:
        request = Request(_messages(prompt, system), temperature, max_tokens)
        return self._ask(request, lambda text: text or None)

    def structured(
        self,
        prompt: Prompt,
        schema: type[ModelT],
        *,
        system: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> ModelT:
        """Ask for a JSON object, repair the reply and check it against the schema."""
        shape = shape_of(schema)
        request = Request(_messages(prompt, system, shape), temperature, max_tokens, shape)
        return self._ask(request, lambda text: parse(text, schema))

    def json_object(
        self, messages: Sequence[Message], schema: type[ModelT], **options: Any
    ) -> ModelT:
        """Like `structured`, for a prompt that states its own format and must go unchanged."""
        return self._ask(Request(messages, schema={}, **options), lambda text: parse(text, schema))

    def get_llm_response(
        self,
        messages: Prompt,
        schema: dict[str, Any] | type[BaseModel] | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> str:
        """Answer as MemCraft's client does: the schema is only shown, and the reply is text."""
        shape = shape_of(schema) if isinstance(schema, type) else schema
        return self.complete(
            _messages(messages, None, shape), temperature=temperature, max_tokens=max_tokens
        )

    def _ask(self, request: Request, read: Callable[[str], T | None]) -> T:
        try:
            result = self._ask_with_room(request, read)
        except BadReply:
            self.steps["given up"] += 1
            raise
        self.steps["answered"] += 1
        return result

    def _ask_with_room(self, request: Request, read: Callable[[str], T | None]) -> T:
        """Ask, and if the caller's limit cut the reply off, once more within the user's limit."""
        asked, most = request.max_tokens, self._shared.settings.max_tokens
        first, second = (
            min(filter(None, (limit, most)), default=None)
            for limit in (asked, asked and asked * MORE_ROOM)
        )
        try:
            return self._ask_within(replace(request, max_tokens=first), read)
        except _CutOff:
            if second != first:
                with suppress(Refused):  # more than the model allows
                    return self._ask_within(replace(request, max_tokens=second), read)
            raise

    def _ask_within(self, request: Request, read: Callable[[str], T | None]) -> T:
        shared = self._shared
        unusable = failures = 0
        while True:
            wait = backoff(failures + 1, FIRST_BACKOFF_SECONDS)
            try:
                reply, cached = self._reply(request, unusable)
            except Busy as busy:
                failure: MemdockError = busy
                wait = max(wait, busy.retry_after)
            else:
                if reply.cut_off:
                    raise self._noted(_CutOff, "was cut off by its length limit")
                if (result := read(without_thinking(reply.text))) is not None:
                    shared.last_failure = None
                    return result
                failure = self._noted(BadReply, "was empty or malformed")
                unusable += 1
                wait = 0 if cached else wait
            failures += 1
            if failures > shared.settings.retries or wait > LONGEST_WAIT_SECONDS:
                if shared.cache:
                    shared.cache.drop(request, unusable)
                raise failure
            time.sleep(wait)

    def _noted(self, kind: type[BadReply], fault: str) -> BadReply:
        failure = kind(f"The LLM's reply to {self._caller} {fault}")
        self._shared.last_failure = failure.message
        self._shared.meter.add(today(), self._caller, failures=1)
        return failure

    def _reply(self, request: Request, attempt: int) -> tuple[Reply, bool]:
        shared, day = self._shared, today()
        cached = shared.cache.get(request, attempt) if shared.cache else None
        reply = cached or self._send(request, day)
        if shared.cache and not cached:
            shared.cache.put(request, attempt, reply)
        sent = sum(len(str(message["content"])) for message in request.messages)
        shared.meter.add(
            day,
            self._caller,
            calls=int(bool(cached)),
            cached_calls=int(bool(cached)),
            input_tokens=reply.input_tokens or sent // CHARS_PER_TOKEN,
            output_tokens=reply.output_tokens or len(reply.text) // CHARS_PER_TOKEN,
        )
        return reply, bool(cached)

    def _send(self, request: Request, day: str) -> Reply:
        shared = self._shared
        with shared.slots:
            shared.meter.reserve(day, self._caller)
            try:
                return shared.provider.ask(request)
            except MemdockError as error:
                shared.last_failure = error.message
                # An outage must not use up the cap.
                refund = 0 if isinstance(error, TimedOut | BadReply) else -1
                shared.meter.add(day, self._caller, calls=refund, failures=1)
                raise


def _messages(
    prompt: Prompt, system: str | None, schema: dict[str, Any] | None = None
) -> list[Message]:
    orders = [system] if system else []
    if schema:
        orders.append(f"Reply with one JSON object that fits this schema: {json.dumps(schema)}")
    head: list[Message] = [{"role": "system", "content": "\n\n".join(orders)}] if orders else []
    return head + ([{"role": "user", "content": prompt}] if isinstance(prompt, str) else [*prompt])


def open_llm(settings: Settings, engine: Engine) -> LLM | None:
    """The client that the user configured, or None."""
    config = settings.section(LLMSettings)
    if config.chosen is None:
        return None
    provider = _PROVIDERS.get(config.chosen, providers.OpenAICompatible)
    slots = threading.Semaphore(config.concurrency)
    return LLM(_Shared(config, provider(config), Meter(engine, config), slots))
