"""Answering each question from a row's context, and marking the answers."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from rich.markup import escape

from baselines.bench.data import Conversation, Dataset, Question
from baselines.bench.drive import explain
from baselines.bench.models import Models, charged
from baselines.bench.options import Metric
from baselines.bench.progress import Bars
from baselines.bench.protocols import ANSWER_METRICS, PROTOCOLS, Mark, lettered
from baselines.bench.results import MOST_FAILED, Outcome, Row

NO_MEMORY, FULL_CONTEXT = "no memory", "full context"
FEW_FAILURES = 10
NOT_REACHED = "the run did not get this far"


class Marker:
    """Answers and marks what a row still lacks, so a saved row is completed or judged again."""

    def __init__(self, dataset: Dataset, models: Models, added: Mapping[str, Metric]) -> None:
        self.protocol, self.models, self.added = PROTOCOLS[dataset.protocol], models, added
        self.cases = [(q, chat) for chat in dataset.conversations for q in chat.questions]

    def marks(self, question: Question) -> dict[str, Mark]:
        markable = self.models.answer and (question.answer is not None or question.rubric)
        return self.protocol.marks(question) if markable else {}

    def calls(self) -> int:
        """Estimate the LLM calls for answering and judging one row."""
        return sum(1 + max(len(q.rubric), not q.choices) for q, _ in self.cases if self.marks(q))

    def reference(self, name: str, repeats: int) -> Row:
        sizes = [len(_transcript(chat)) if name == FULL_CONTEXT else 0 for _, chat in self.cases]
        outcomes = [Outcome(context_chars=size) for size in sizes * repeats]
        return Row(name, name, reference=True, outcomes=outcomes)

    def prepare(self, row: Row) -> None:
        """Drop what other models did, and count all that is left to do as failed until it is."""
        changed = {role for role, name in self.models.names.items() if row.models.get(role) != name}
        row.models |= self.models.names
        for role in ("answer", "judge") if "answer" in changed else changed:
            row.usage.pop(role, None)
        for place, outcome in enumerate(row.outcomes):
            if "answer" in changed:
                outcome.answer = None
            if changed:
                outcome.scores = {
                    m: s for m, s in outcome.scores.items() if m not in ANSWER_METRICS
                }
            marks = self.marks(self.cases[place % len(self.cases)][0])
            to_do = [*(name for name in marks if outcome.scores.get(name) is None), *self.added]
            outcome.scores |= dict.fromkeys(to_do)
            if to_do and row.lost <= MOST_FAILED:
                outcome.marking_error = NOT_REACHED

    def mark(self, row: Row, bars: Bars) -> None:
        count = len(self.cases)
        to_do = [place for place, o in enumerate(row.outcomes) if o.marking_error and not o.error]
        if not to_do or not (self.models.answer or self.added):
            return
        task, failures = bars.add_task(escape(f"{row.name}: answers"), total=len(to_do)), 0
        for sample in range(len(row.outcomes) // count):
            places = [place for place in to_do if place // count == sample]
            self.models.use_sample(sample)
            pool = ThreadPoolExecutor(self.models.answer.concurrency if self.models.answer else 1)
            with (
                charged(row, "answer", self.models.answer),
                charged(row, "judge", self.models.judge),
            ):
                try:
                    marked = pool.map(lambda place: self._marked(row, place), places)
                    for place, outcome in zip(places, marked, strict=True):
                        row.outcomes[place] = outcome
                        bars.update(task, advance=1)
                        failures += outcome.marking_error is not None
                        if failures > max(FEW_FAILURES, MOST_FAILED * len(row.outcomes)):
                            return  # its figures are withheld, so further calls would be wasted
                finally:
                    pool.shutdown(wait=False, cancel_futures=True)

    def _marked(self, row: Row, place: int) -> Outcome:
        (question, chat), before = self.cases[place % len(self.cases)], row.outcomes[place]
        outcome = replace(before, scores=dict(before.scores), marking_error=None)
        judge = self.models.judge
        marks = {n: m for n, m in self.marks(question).items() if outcome.scores[n] is None}
        if marks and outcome.answer is None:
            context = _transcript(chat) if row.name == FULL_CONTEXT else outcome.context
            try:
                outcome.answer = self._answer(question, context)
            except Exception as error:
                return replace(outcome, marking_error=self.models.explain("answer", error))
        for name, mark in marks.items():
            assert judge and outcome.answer is not None
            try:
                outcome.scores[name] = mark(question, outcome.answer, judge)
            except Exception as error:
                outcome.marking_error = self.models.explain("judge", error)
        for name, metric in self.added.items():
            try:
                if (score := metric(question, outcome, judge)) is None or math.isnan(score):
                    del outcome.scores[name]
                else:
                    outcome.scores[name] = float(score)
            except Exception as error:
                outcome.marking_error = f"{name}: {explain(error)}"
        return outcome

    def _answer(self, question: Question, context: str) -> str:
        today = f"Today is {question.asked_at:%Y-%m-%d %H:%M}.\n" if question.asked_at else ""
        prompt = f"Records:\n{context or '(none)'}\n\n{today}Question: {question.text}"
        if question.choices:
            prompt += "".join(f"\n{letter}: {text}" for letter, text in lettered(question))
            prompt += "\nReply with the letter of one choice, and nothing else."
        assert self.models.answer
        return self.models.answer.complete(
            prompt, system=self.protocol.instruction, temperature=self.models.temperature
        )


def _transcript(conversation: Conversation) -> str:
    return "\n".join(
        (f"[{message.timestamp:%Y-%m-%d}] " if message.timestamp else "")
        + f"{message.name or message.role}: {message.content}"
        for message in conversation.messages
    )
