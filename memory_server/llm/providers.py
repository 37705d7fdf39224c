"""One request to a vendor's SDK. The SDKs are imported on first use."""

import logging
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from memory_server.core.errors import Unavailable
from memory_server.core.model_apis import Address, status_within
from memory_server.llm.failures import BadReply, Busy, Refused, TimedOut, failure_of
from memory_server.llm.settings import LLMSettings

Message = Mapping[str, str]

SESSION_MARK = "memdock-llm"  # the OpenClaw plugin neither recalls for nor stores these sessions
DEFAULT_MAX_TOKENS = 4096  # where a provider needs a number
BYTES_PER_TOKEN = 3  # on the safe side for prose in most scripts
_OLLAMA_CUTS_FROM = 2000  # tokens; its default context has never been smaller
_FINISHED = ("", "stop", "stop_sequence", "end_turn", "eos", "eos_token", "tool_calls")
_AT_A_LIMIT = ("length", "model_length", "max_tokens")
_PROTOCOL_HEADERS = {
    *("host", "accept", "accept-encoding", "connection", "content-length", "content-type"),
    *("user-agent", "anthropic-version"),
}


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    temperature: float | None = None
    max_tokens: int | None = None
    schema: dict[str, Any] | None = None  # {} asks for any JSON object


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    cut_off: bool = False  # by a length limit


class Provider(ABC):
    def __init__(self, settings: LLMSettings) -> None:
        self.settings = settings
        self.model = settings.model or "openclaw"

    def ask(self, request: Request) -> Reply:
        try:
            return self.send(request)
        except Refused:
            # If a harmless prompt passes, this one must not hold up those behind it.
            self.send(replace(request, messages=[{"role": "user", "content": "Reply: JSON {}"}]))
            raise BadReply("The LLM refused a prompt") from None

    @abstractmethod
    def send(self, request: Request) -> Reply: ...

    @abstractmethod
    def _headers(self) -> dict[str, str]: ...

    def _client_options(self, sdk: ModuleType) -> dict[str, Any]:
        logging.getLogger(sdk.__name__).setLevel(logging.WARNING)  # at DEBUG it logs prompts
        return {
            "api_key": "set-per-request",
            "timeout": self.settings.timeout_ms / 1000,
            "max_retries": 0,
            "http_client": sdk.DefaultHttpxClient(
                event_hooks={"request": [self._set_headers]}, follow_redirects=False
            ),
        }

    def _set_headers(self, request: Any) -> None:
        """Send only our own headers. The SDKs add others from other programs' variables."""
        for name in set(request.headers) - _PROTOCOL_HEADERS:
            del request.headers[name]
        request.headers.update(self._headers())

    @contextmanager
    def _translated(self, sdk: ModuleType) -> Iterator[None]:
        """Turn a provider's error into ours, without its message, which can quote the prompt."""
        try:
            yield
        except sdk.APITimeoutError:
            raise TimedOut(f"The LLM gave no reply in {self.settings.timeout_ms} ms") from None
        except sdk.APIConnectionError:
            address = urlsplit(self.settings.url).netloc.rpartition("@")[2]
            raise Busy(f"The LLM at {address} cannot be reached") from None
        except sdk.APIStatusError as error:
            response = error.response
            wait = response.headers.get("retry-after", "")
            raise failure_of(self.settings, response.status_code, response.text, wait) from None
        except (sdk.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise Unavailable("The reply is no chat API's; check MEMORY_LLM_BASE_URL") from None


class _OpenAISDK(Provider):
    def __init__(self, settings: LLMSettings) -> None:
        super().__init__(settings)
        self._address = Address.parse(settings.url, "/chat/completions")

    @cached_property
    def _client(self) -> Any:
        import openai

        base, query = self._address.base, self._address.query
        return openai.OpenAI(base_url=base, default_query=query, **self._client_options(openai))

    def _headers(self) -> dict[str, str]:
        return self._address.key_header(self.settings.key)


class Ollama(_OpenAISDK):
    """Ollama's own route. Its compatible one cannot set the context, and cuts prompts to fit."""

    def __init__(self, settings: LLMSettings) -> None:
        super().__init__(settings)
        self._api = self._address.base.removesuffix("/v1").removesuffix("/api") + "/api"

    def loaded_contexts(self) -> dict[str, int] | None:
        """The context size of each model in memory, or None if the server does not tell."""
        import openai

        with suppress(openai.APIStatusError, LookupError, TypeError, ValueError):
            models = self._client.get(f"{self._api}/ps", cast_to=object)["models"]
            return {model["name"]: model.get("context_length", 0) for model in models}
        return None

    def send(self, request: Request) -> Reply:
        import openai

        limit = request.max_tokens or DEFAULT_MAX_TOKENS
        with self._translated(openai):
            options: dict[str, float] = {"num_predict": limit}
            options["num_ctx"] = self._context(request.messages, limit)
            if request.temperature is not None:
                options["temperature"] = request.temperature
            body: dict[str, Any] = {"stream": False, "think": False, "truncate": False}
            body |= {"model": self.model, "messages": request.messages, "options": options}
            if request.schema is not None:
                body["format"] = request.schema or "json"
            reply = self._client.post(f"{self._api}/chat", body=body, cast_to=object)
            return Reply(
                reply["message"]["content"],
                reply.get("prompt_eval_count", 0),
                reply.get("eval_count", 0),
                # It gives up on a model that repeats itself, and then sends `done: false`.
                cut_off=reply.get("done_reason") == "length" or not reply["done"],
            )

    def _context(self, messages: Sequence[Message], limit: int) -> int:
        """Choose a context size for the prompt and reply. Any but the loaded one means a reload."""
        size = sum(len(str(message["content"]).encode(errors="replace")) for message in messages)
        needed = size // BYTES_PER_TOKEN + limit
        contexts = self.loaded_contexts() or {}
        loaded = contexts.get(self.model) or contexts.get(f"{self.model}:latest", 0)
        return loaded if loaded >= needed else max(8192, 1 << needed.bit_length())


class OpenAICompatible(_OpenAISDK):
    """OpenAI, the OpenClaw gateway and any server that speaks chat completions."""

    def __init__(self, settings: LLMSettings) -> None:
        super().__init__(settings)
        self._refused: set[str] = set()  # options, and types of `response_format`
        self._ollama: Ollama | None = None

    def _headers(self) -> dict[str, str]:
        headers = super()._headers()
        if self.settings.chosen == "openclaw":
            agent = self.settings.agent_id
            headers["x-openclaw-agent-id"] = agent
            # A session of its own, so that no call sees another's prompt.
            headers["x-openclaw-session-key"] = f"agent:{agent}:{SESSION_MARK}:{uuid.uuid4()}"
        return headers

    def send(self, request: Request) -> Reply:
        import openai

        with self._translated(openai):
            while not self._ollama:
                options = self._options(request)
                try:
                    completion = self._client.chat.completions.create(
                        model=self.model, messages=request.messages, **options
                    )
                except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                    # Groq and OpenAI report a reply that was not finished as the request's fault.
                    if error.code == "json_validate_failed" or "output limit" in error.message:
                        return Reply("", cut_off=request.max_tokens is not None)
                    if not self._learn_refusal(options, error.message.lower()):
                        raise
                else:
                    if not self._turns_out_ollama(request, completion):
                        return self._read(completion)
        return self._ollama.send(request)

    def _turns_out_ollama(self, request: Request, completion: Any) -> bool:
        if completion.system_fingerprint == "fp_ollama":
            ollama = Ollama(self.settings)
            if ollama.loaded_contexts() is not None:  # a proxy may offer only this route
                self._ollama = ollama
            elif self._was_cut(request.messages, self._read(completion).input_tokens):
                raise BadReply("Ollama cut a prompt to fit; raise its OLLAMA_CONTEXT_LENGTH")
        return self._ollama is not None

    def _was_cut(self, messages: Sequence[Message], tokens: int) -> bool:
        """Tell whether a prompt filled the context, in which case a longer one counts no more."""
        if tokens < _OLLAMA_CUTS_FROM:
            return False
        *earlier, last = messages
        longer = [*earlier, {**last, "content": last["content"] + " . . . ."}]
        again = self._client.chat.completions.create(
            model=self.model, messages=longer, max_tokens=1
        )
        return self._read(again).input_tokens <= tokens

    def _read(self, completion: Any) -> Reply:
        choice = completion.choices[0] if completion.choices else None
        # OpenRouter has sent its 200 before the model fails.
        error = getattr(completion, "error", None) or getattr(choice, "error", None)
        if error and isinstance(error, dict):
            raise failure_of(self.settings, status_within(error), str(error))
        choice = completion.choices[0]
        reason = (choice.finish_reason or "").lower()
        if reason == "error":
            raise Busy("The LLM failed in the middle of a reply")
        if reason not in _FINISHED + _AT_A_LIMIT:
            raise BadReply(f"The LLM did not finish a reply: {reason[:40]!r}")
        content, usage = choice.message.content or "", completion.usage
        if isinstance(content, list):  # Mistral's, with its thinking among the parts
            content = "".join(part["text"] for part in content if part["type"] == "text")
        counts = (usage.prompt_tokens or 0, usage.completion_tokens or 0) if usage else (0, 0)
        return Reply(content, *counts, cut_off=reason in _AT_A_LIMIT)

    def _options(self, request: Request) -> dict[str, Any]:
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        options = {
            limit: request.max_tokens,
            "temperature": None if "temperature" in self._refused else request.temperature,
            "response_format": self._format(request.schema),
        }
        return {name: value for name, value in options.items() if value is not None}

    def _format(self, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        """Choose the strictest format that the server takes. The prompt states the shape anyway."""
        if schema is None or self.settings.chosen == "openclaw":
            return None
        if schema and "json_schema" not in self._refused:
            return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return None if "json_object" in self._refused else {"type": "json_object"}

    def _learn_refusal(self, options: dict[str, Any], complaint: str) -> bool:
        """Note the options that the server refused by name. A limit is renamed, never dropped."""
        if "context" in complaint:
            return False
        named = set()
        if "temperature" in options and "temperature" in complaint:
            named.add("temperature")
        if "max_tokens" in options and "max_completion_tokens" in complaint:
            named.add("max_tokens")
        kind = options.get("response_format", {}).get("type")
        if kind and (kind in complaint or "response_format" in complaint):
            named.add(kind)
        self._refused |= named
        return bool(named)


class Anthropic(Provider):
    @cached_property
    def _client(self) -> Any:
        import anthropic

        return anthropic.Anthropic(
            base_url=self.settings.url.removesuffix("/v1"),
            open_telemetry=False,
            **self._client_options(anthropic),
        )

    def _headers(self) -> dict[str, str]:
        return {"x-api-key": self.settings.key} if self.settings.key else {}

    def send(self, request: Request) -> Reply:
        import anthropic

        client = self._client
        system = "\n\n".join(m["content"] for m in request.messages if m["role"] == "system")
        with self._translated(anthropic):
            reply = client.messages.create(
                model=self.model,
                max_tokens=request.max_tokens or DEFAULT_MAX_TOKENS,
                system=system or anthropic.omit,
                messages=[m for m in request.messages if m["role"] != "system"],
            )
            if reply.stop_reason == "refusal":
                raise BadReply("The LLM refused a prompt")
            cut_off = reply.stop_reason in ("max_tokens", "model_context_window_exceeded")
            text = "".join(block.text for block in reply.content if block.type == "text")
            return Reply(text, reply.usage.input_tokens, reply.usage.output_tokens, cut_off)
