"""The shared embedder: loads its model in the background and says why when it cannot."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from memory_server.core.errors import MemdockError, Unavailable
from memory_server.core.settings import Settings
from memory_server.core.worker import Worker
from memory_server.embedding import files
from memory_server.embedding.model import EmbeddingSettings, Encoded, Floats, Model, unit

RETRY_SECONDS = (0.5, 300)
UNRELATED_TEXTS = (
    "The ferry leaves at dawn.",
    "Add two spoons of flour.",
    "My sister teaches the violin.",
    "Why does this function crash?",
    "Interest rates rose again.",
    "He sprained his ankle.",
    "Jupiter has many moons.",
    "We won the match!",
)


class Embedder:
    def __init__(self, settings: Settings, name: str | None = None) -> None:
        """Prepare the model that the settings give, or `name` in its place."""
        self.identity = ""  # changes when vectors would; empty until the model is loaded
        self.dimensions = 0
        self.problem: str | None = "The embedding model is downloading or loading"
        self.centre: Floats = np.zeros(0, np.float32)  # what the vectors of all texts share
        self.fingerprint: Floats = np.zeros(0, np.float32)  # alike for two builds of one model
        self.name = name or settings.retrieve_model
        self._settings = settings.section(EmbeddingSettings)
        self.is_local = not self._settings.base_url
        named = name or "retrieve_model" in settings.model_fields_set
        chooses = self.is_local and self._settings.multilingual and not named
        # For text that this model cannot read. It holds nothing until it is started.
        self.multilingual = Embedder(settings, files.MULTILINGUAL) if chooses else None
        self._model: Model | None = None
        self._starting = threading.Lock()
        self._in_runtime = threading.Lock()
        self.is_started = False
        self._on_disk = False
        self._loaded = threading.Event()
        self._tried = threading.Event()
        self._loader = Worker("embedder", self._load, RETRY_SECONDS)

    @property
    def is_at_hand(self) -> bool:
        """Whether the model is loaded, or is the multilingual one and loading from disk."""
        return self._loaded.is_set() or (self._on_disk and not self._tried.is_set())

    def start(self) -> None:
        with self._starting:
            if not self.is_started:
                self._on_disk = files.is_downloaded(self.name)
                self._loader.start()
                self.is_started = True

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the model is loaded, waiting for at most `timeout` seconds."""
        return self._loaded.wait(timeout)

    def wait_for_first_try(self, timeout: float | None = None) -> None:
        """Wait until the model has loaded or has failed to, but not through the retries."""
        self._tried.wait(timeout)

    def embed(self, texts: Sequence[str]) -> Floats:
        """One unit vector per text. A vector does not depend on the other texts."""
        vectors = [encoded.vector for encoded in self.encode(texts)]
        return np.array(vectors, np.float32).reshape(len(texts), self.dimensions)

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        """Like `embed`, with the vectors of the words where the model gives them."""
        return self._run(lambda model: model.encode(texts))

    def encode_query(self, text: str) -> Encoded:
        """Like `encode`, for a text that is looked for. Some models read those differently."""
        return self._run(lambda model: [model.encode_query(text)])[0]

    def _run(self, encode: Callable[[Model], list[Encoded]]) -> list[Encoded]:
        if self._model is None or self._loader.closed.is_set():
            raise Unavailable(self.problem or "The embedder is closed")
        try:
            encoded = encode(self._model)
            if any(len(one.vector) != self.dimensions for one in encoded):
                raise Unavailable("The embedding model changed size; restart to embed again")
        except Unavailable as error:
            self.problem = error.message
            raise
        self.problem = None
        return encoded

    def reads(self, text: str) -> bool:
        """Whether the model is loaded and knows the script of this text."""
        return self._model is not None and self._model.reads(text)

    def close(self) -> None:
        self._loader.close()
        with self._in_runtime:  # a process that exits with a thread inside ONNX Runtime aborts
            if self._model:
                self._model.close()
        if self.multilingual:
            self.multilingual.close()

    def _load(self) -> None:
        try:
            self._open()
        except Exception as error:
            cause = error.message if isinstance(error, MemdockError) else type(error).__name__
            self.problem = f"Cannot load the embedding model {self.name}: {cause}"
            raise Unavailable(f"{self.problem}. Searching by keywords meanwhile.") from None
        finally:
            self._tried.set()

    def _open(self) -> None:
        if self._settings.base_url:
            from memory_server.embedding.endpoint import EndpointModel

            self._adopt(EndpointModel(self.name, self._settings))
            return
        files.locate(self.name)  # closing does not wait for a download
        with self._in_runtime:
            if not self._loader.closed.is_set():
                from memory_server.embedding.local import LocalModel

                self._adopt(LocalModel(self.name, self._settings.pooling))

    def _adopt(self, model: Model) -> None:
        try:
            encoded = model.encode(UNRELATED_TEXTS)
        except Exception:
            model.close()
            raise
        # Some models put all texts close together. For the rest, the mean is only noise.
        mean = np.mean([one.vector for one in encoded], axis=0)
        if encoded[0].inner_vectors is not None:
            self.fingerprint = unit(mean)
        self.centre = mean if mean @ mean > 0.3 else np.zeros_like(mean)
        self.dimensions = len(mean)
        self.identity = f"{model.identity}:{self.dimensions}"
        self._model, self.problem = model, None
        self._loaded.set()
