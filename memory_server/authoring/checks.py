"""The checks of `memdock check`. Each one's docstring is the advice for a store that fails it."""

import concurrent.futures
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from memory_server.authoring.trial import Failed, Trial
from memory_server.core.errors import MemdockError, SetupError
from memory_server.core.settings import Settings

_PLUMBING = (Path(__file__).parents[1], Path(concurrent.futures.__file__).parent)
_FRAMES_SHOWN = 3
_NOTES = {
    "kayak": "The kayak is stored behind the greenhouse.",
    "violin": "Her violin lesson moved to Thursday evening.",
    "saffron": "The risotto needs saffron and a warm stock.",
    "passport": "My passport expires next February.",
    "mortgage": "We fixed the mortgage rate for five years.",
    "telescope": "A telescope showed us the rings of Saturn.",
    "marathon": "He ran the marathon in under four hours.",
    "beehive": "The beehive gave nine jars of honey.",
    "plumber": "The plumber replaced the kitchen tap.",
    "chess": "She won the chess final with a rook sacrifice.",
    "glacier": "We hiked across a glacier in Iceland.",
    "printer": "The office printer is out of toner.",
}
_SCRIPTS = {
    "图书馆": "明天下午去图书馆还书",
    "温泉": "週末は家族と温泉に行きます",
    "자전거": "주말에 자전거 타고 공원에 갑니다",
    "библиотека": "Наша библиотека закрыта до пятницы",
}


@dataclass(frozen=True)
class Outcome:
    check: str
    problem: str | None
    advice: str


def one_memory(trial: Trial) -> None:
    """Return a match even from a store of one. Plain IDF is zero or negative there."""
    trial.store(_NOTES["kayak"])
    trial.expect("kayak", _NOTES["kayak"])


def recall_after_store(trial: Trial) -> None:
    """Rank by the query in `retrieve`, and make a memory findable before `store` returns."""
    trial.store(*_NOTES.values())
    for word, note in _NOTES.items():
        trial.expect(word, note)


def restart(trial: Trial) -> None:
    """With `durable = True`, save in `store` and load in `open`. Otherwise leave it False."""
    trial.store(*list(_NOTES.values())[:3])
    before = trial.ask("kayak")["memory_context"].count("kayak")
    trial.restart()
    trial.expect("kayak", _NOTES["kayak"])
    if trial.ask("kayak")["memory_context"].count("kayak") > before:
        raise Failed("a memory is there twice after a restart")


def concurrency(trial: Trial) -> None:
    """Finish all work before `store` returns, and keep state on `self`, not on the class."""

    def store_and_ask(word: str) -> None:
        trial.store(_NOTES[word])
        trial.ask(word)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(store_and_ask, _NOTES))
    for word, note in _NOTES.items():
        trial.expect(word, note)


def isolation(trial: Trial) -> None:
    """Keep state on `self` and under `data_dir`, not on the class, in the module or in a file of
    a fixed name: each namespace has its own instance. Until then the host does not use it."""
    trial.store("The safe's code word is marzipan.")
    kept = "marzipan" in _own_words(trial, "code word").lower()
    trial.namespace += "-other"
    trial.store(_NOTES["violin"])
    if trial.shares_state or "marzipan" in _own_words(trial, "code word").lower():
        raise Failed("one namespace's memory reached another's instance")
    if not kept:
        raise Failed("this cannot be tried, as it does not give back what it was told")


def forgetting(trial: Trial) -> None:
    """In `forget`, drop the memory and all that was derived from it, on disk too. Or remove
    `forget`, and the host rebuilds the store."""
    trial.store(*list(_NOTES.values())[:4])
    trial.expect("saffron", _NOTES["saffron"])
    trial.run("forget", id=_NOTES["saffron"])
    for when in ("after forget", "after a restart"):
        if "saffron" in _own_words(trial, "saffron"):
            raise Failed(f"a forgotten memory is still there {when}")
        trial.expect("kayak", _NOTES["kayak"])
        if when == "after forget":
            trial.restart()


def other_scripts(trial: Trial) -> None:
    """Match words with `\\w`, not `[a-z]`, and cut Chinese and Japanese into characters or
    pairs, as they have no spaces."""
    name = trial.namespace
    for word, note in _SCRIPTS.items():
        trial.namespace = f"{name}-{word}"
        trial.store(note, *list(_NOTES.values())[:4])
        trial.expect(word, note, top_k=3)


def size_cap(trial: Trial) -> None:
    """Return the text that matched, or the whole message: the host cuts it to size."""
    filler = "The meeting went on about budgets and schedules. " * 60
    trial.store(f"The lighthouse keeper is on leave. {filler}", *list(_NOTES.values())[:3])
    context = trial.ask("lighthouse keeper", max_chars=600, top_k=2)["memory_context"]
    if len(context) > 600 or "lighthouse" not in context:
        raise Failed("a context of 600 characters does not show the match in a long message")


def odd_queries(trial: Trial) -> None:
    """Treat the query as text: never pass it to a regular expression or a query parser."""
    trial.store(_NOTES["kayak"])
    for query in ('"kayak', "kayak AND NOT (", "*", "[?\\", "'; --", "🙂"):
        trial.ask(query)


def _own_words(trial: Trial, query: str) -> str:
    return f"{trial.ask(query)['memory_context']} {trial.own_hits(query)}"


CHECKS: tuple[Callable[[Trial], None], ...] = (
    one_memory,
    recall_after_store,
    restart,
    concurrency,
    isolation,
    forgetting,
    other_scripts,
    size_cap,
    odd_queries,
)


def _explain(error: Exception) -> str:
    """The error, after the lines of the store's own code that led to it."""
    cause = (error.__cause__ or error) if isinstance(error, MemdockError) else error
    if isinstance(cause, MemdockError):
        return cause.message
    frames = [
        frame
        for frame in traceback.extract_tb(cause.__traceback__)
        if frame.line and not any(map(Path(frame.filename).is_relative_to, _PLUMBING))
    ]
    lines = traceback.format_list(frames[:_FRAMES_SHOWN]) + traceback.format_exception_only(cause)
    return "".join(lines).rstrip()


def check_store(settings: Settings) -> Iterator[Outcome]:
    trial = Trial(settings)
    try:
        for check in CHECKS:
            trial.namespace, problem = check.__name__, None
            advice = " ".join((check.__doc__ or "").split())
            try:
                check(trial)
            except SetupError:
                raise
            except Failed as failure:
                problem, advice = str(failure), failure.advice or advice
            except Exception as error:
                problem, advice = _explain(error), "Correct that error."
            yield Outcome(check.__name__.replace("_", " "), problem, advice)
    finally:
        trial.close()
