"""An experiment: every store on every data set, saved after each and completed from saved runs."""

import math
import re
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from pkgutil import resolve_name

import click

from baselines.bench.answers import FULL_CONTEXT, NO_MEMORY, Marker
from baselines.bench.cache import cache_folder
from baselines.bench.data import Dataset, load
from baselines.bench.entrants import Named, find_stores
from baselines.bench.models import Models
from baselines.bench.options import Options
from baselines.bench.progress import Bars, say
from baselines.bench.protocols import JUDGED
from baselines.bench.report import write_report, write_summary
from baselines.bench.results import FILE, Asked, Results, Row
from baselines.bench.run import Entrant, public_variables, versions
from baselines.bench.scratch import scratch_host
from baselines.bench.settings import BenchSettings
from baselines.bench.statistics.summary import summarise
from memory_server.api import SetupError

CALLS_WITHOUT_ASKING = 200
_CHOOSING = ("categories", "limit", "questions", "seed", "distractors")
_SHARED = ("k", "max_chars", "batch", "repeats", "embedder")  # by all the rows of a table


def run_experiment(
    stores: Sequence[Named], data: Sequence[str | Path | Dataset], options: Options
) -> list[Results]:
    cache, choice = cache_folder(options.cache), options.model_dump(include=set(_CHOOSING))
    if unknown := [name for name in options.settings if not name.startswith("MEMORY_")]:
        raise SetupError(f"{unknown[0]} is not a setting; each begins with MEMORY_")
    datasets = [load(each, options.split, cache, **choice) for each in data]
    folders = [options.out / _slug(d.name) if len(datasets) > 1 else options.out for d in datasets]
    if len(set(folders)) < len(folders):
        raise SetupError("Two data sets have the same name; run them with an --out each")
    variables = options.variables
    with scratch_host(
        "hybrid_memory", use_llm=options.llm, cache=cache, variables=variables
    ) as host:
        config, public = host.settings.section(BenchSettings), public_variables(host)
        hooked = host.plugins.hook.memdock_metrics()
    added = {name: resolve_name(path) for each in hooked for name, path in each.items()}
    settings = {
        "k": options.top_k,
        **options.model_dump(include={"max_chars", "batch", "repeats", "temperature"}),
        "embedder": host.settings.retrieve_model,
        "llm": f"{host.llm.provider}/{host.llm.model}" if host.llm else None,
        "prices": config.prices or {},
        "variables": public,
    }
    only_saved = options.saved and not stores
    specs = [] if only_saved else find_stores(stores, options.sweep, host.llm is not None)
    entrants = [Entrant(spec, options) for spec in specs]

    with ExitStack() as running:
        models = Models(options, config, running)
        parts = [
            _Part(dataset, folder, Marker(dataset, models, added | options.metrics), options)
            for dataset, folder in zip(datasets, folders, strict=True)
        ]
        for part in parts:
            part.plan(entrants, settings)
        _confirm(parts, options.yes)
        done: list[Results] = []
        for part in parts:
            try:
                part.run()
            except KeyboardInterrupt:
                say("Stopped. The stores that had finished are saved; go on with --resume.")
                raise
            finally:
                if part.results.rows:
                    summarise(part.results)
                    write_report(part.results, part.folder)
                    done.append(part.results)
                    write_summary(done, options.out)
    measured = dict.fromkeys(metric for results in done for metric in results.metrics)
    if unknown := [name for name in options.columns if name not in measured]:
        say(f"There is no column {unknown[0]}. The metrics are: {', '.join(measured)}")
    return done


class _Part:
    """The experiment on one data set."""

    def __init__(self, dataset: Dataset, folder: Path, marker: Marker, options: Options) -> None:
        self.dataset, self.folder, self.marker, self.options = dataset, folder, marker, options
        self.rows: dict[str, Row] = {}
        self.entrants: dict[str, Entrant] = {}  # those that are still to run

    def plan(self, entrants: Sequence[Entrant], settings: dict[str, object]) -> None:
        self.results = self._blank(settings)
        self.rows = {row.name: row for saved in self._saved() for row in saved.rows}
        for entrant in entrants:
            row = self.rows.get(entrant.spec.name)
            if not (row and row.stands_for(entrant.blank)):
                self.entrants[entrant.spec.name] = entrant
        references = [NO_MEMORY, FULL_CONTEXT] if self.options.full_context else [NO_MEMORY]
        if not self.options.full_context:
            self.rows.pop(FULL_CONTEXT, None)
        names = [*self.rows, *self.entrants, *(references if self.marker.calls() else ())]
        against = self.options.against
        if against and against not in names:
            raise SetupError(f"--against takes one of: {', '.join(dict.fromkeys(names))}")
        self.order = sorted(dict.fromkeys(names), key=lambda n: (n != against, n in references))

    def estimate(self) -> dict[str, int]:
        messages, repeats = self.results.data["messages"], self.options.repeats
        calls = {n: math.ceil(messages * e.llm_calls_per_message) for n, e in self.entrants.items()}
        calls["answering and judging"] = self.marker.calls() * len(self.order)
        return {purpose: count * repeats for purpose, count in calls.items() if count}

    def run(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.rows = {name: row for name, row in self.rows.items() if name not in self.entrants}
        for saved in self.rows.values():
            self.marker.prepare(saved)
        self._list_rows()
        say(f"{self.dataset.name}: {len(self.results.questions):,} questions")
        with Bars() as bars:
            for name in self.order:
                if name not in self.rows:
                    if entrant := self.entrants.get(name):
                        row = entrant.run(self.dataset.conversations, bars)
                    else:
                        row = self.marker.reference(name, self.options.repeats)
                    self.marker.prepare(row)
                    self.rows[name] = row
                    self._list_rows()
                    self.results.save(self.folder)
                self.marker.mark(self.rows[name], bars)
                if errors := self.rows[name].errors:
                    say(f"{name} failed on {len(errors):,} questions: {errors[0]}")

    def _list_rows(self) -> None:
        self.results.rows = [self.rows[name] for name in self.order if name in self.rows]

    def _blank(self, settings: dict[str, object]) -> Results:
        chats, protocol, k = self.dataset.conversations, self.marker.protocol, self.options.top_k
        data = {f: getattr(self.dataset, f) for f in ("name", "credit", "sha256", "split", "notes")}
        data |= {"conversations": len(chats), "messages": sum(len(c.messages) for c in chats)}
        questions = [
            Asked(chat.id, q.text, q.category, q.answer, {id: texts[id] for id in q.evidence})
            for chat in chats
            for texts in [{message.id: message.content for message in chat.messages}]
            for q in chat.questions
        ]
        recall = f"recall@{min(k, protocol.recall_at or k)}"
        usual = [*dict.fromkeys((recall, f"session recall@{k}", protocol.headline, JUDGED))]
        created = datetime.now(UTC).isoformat(timespec="seconds")
        headlines = self.options.columns or usual
        return Results(
            created, self.options.seed, versions(), settings, data, questions, [], headlines
        )

    def _saved(self) -> list[Results]:
        runs, ours, name = [], self.results, self.dataset.name
        resumed = [self.options.out] if self.options.resume else []
        for folder in (*resumed, *self.options.saved):
            files = filter(Path.is_file, (folder / _slug(name) / FILE, folder / FILE))
            on_our_data = (r for r in map(Results.read, files) if r.data["name"] == name)
            if (run := next(on_our_data, None)) is None:
                if folder in self.options.saved:
                    raise SetupError(f"{folder} holds no run on {name}")
                continue
            theirs = [
                f"{n}={run.settings.get(n)}"
                for n in _SHARED
                if run.settings.get(n) != ours.settings[n]
            ]
            same_data = all(run.data[f] == ours.data[f] for f in ("sha256", "messages"))
            if not same_data or run.questions != ours.questions:
                theirs.append("other data or questions")
            if theirs:
                raise SetupError(
                    f"The run in {folder} had {', '.join(theirs)}, so its rows do not compare. "
                    "Give the options that it had."
                )
            runs.append(run)
        return runs


def _slug(name: str) -> str:
    return re.sub(r"[\s/\\]", "-", name.lower())


def _confirm(parts: Sequence[_Part], yes: bool) -> None:
    total = 0
    for part in parts:
        for purpose, calls in part.estimate().items():
            say(f"{part.dataset.name}, {purpose}: about {calls:,} LLM calls")
            total += calls
    if total > CALLS_WITHOUT_ASKING and not yes:
        question = f"Make about {total:,} calls, less those saved or cached?"
        click.confirm(f"{question} (--yes skips this question)", abort=True, err=True)
