"""From what a store returned to the messages that it stands on, and their scores."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from baselines.bench import metrics
from baselines.bench.data import Conversation, Question
from baselines.bench.results import Item, Outcome

CUTOFFS = (1, 3, 5, 10, 20, 50, 100)
RUN = 8  # consecutive words that identify a message
IN_CONTEXT = "recall in context"


def cutoffs(k: int) -> list[int]:
    return [*(cutoff for cutoff in CUTOFFS if cutoff < k), k]


class Scorer:
    def __init__(self, conversation: Conversation, k: int, max_chars: int) -> None:
        self.texts = {message.id: message.content for message in conversation.messages}
        self.k = k
        self.max_chars = max_chars

    def score(self, outcome: Outcome, question: Question) -> None:
        """Fill in the outcome's scores. A failed question has no items, and so scores zero."""
        if not outcome.items and outcome.context:
            outcome.items = [Item(outcome.context, [])]
        shown = _plain(outcome.context)
        for item in outcome.items:
            item.in_context = _plain(item.content[:200]).rsplit(" ", 2)[0] in shown
            if not item.source_ids:
                item.source_ids = self._quoted(item.content, question.evidence)
                item.matched_by_text = True
        if not (evidence := question.evidence):
            return
        cited = (id for item in outcome.items for id in item.source_ids)
        ranked = list(dict.fromkeys(cited))[: self.k]
        outcome.scores = {
            **{f"recall@{k}": metrics.recall(ranked[:k], evidence) for k in cutoffs(self.k)},
            IN_CONTEXT: metrics.recall(list(self._in_budget(outcome, question)), evidence),
            f"nDCG@{self.k}": metrics.ndcg(ranked, evidence, self.k),
            "MRR": metrics.reciprocal_rank(ranked, evidence),
        }

    def _in_budget(self, outcome: Outcome, question: Question) -> Iterator[str]:
        """An item's text pays for one message and for those that it quotes. Each further
        message that it cites is charged its full length against what the context left over."""
        spare = self.max_chars - len(outcome.context)
        quoted: list[str] | None = None
        for item in outcome.items:
            if not item.in_context:
                continue
            for position, id in enumerate(item.source_ids):
                if position == 0 and not item.matched_by_text:
                    yield id
                    continue
                if quoted is None:
                    quoted = self._quoted(outcome.context, question.evidence)
                if id in quoted:
                    yield id
                elif not item.matched_by_text:
                    spare -= len(self.texts.get(id, ""))
                    if spare >= 0:
                        yield id

    def _quoted(self, text: str, evidence: Sequence[str]) -> list[str]:
        """The messages whose words appear in the text, in the order that they appear."""
        words, plain = metrics.words(text), _plain(text)
        places: dict[str, int] = {}
        for place, run in enumerate(_runs(words)):
            if id := self._owners.get(run):
                places.setdefault(id, place)
        # A short or repeated message has no run of its own, so evidence is also sought whole.
        for id in evidence:
            whole = _plain(self.texts[id])
            if whole.strip() and (start := plain.find(whole)) >= 0:
                places.setdefault(id, plain.count(" ", 0, start))
        return sorted(places, key=places.__getitem__)

    @cached_property
    def _owners(self) -> dict[int, str | None]:
        """The message that holds each run of words, or None where several do."""
        owners: dict[int, str | None] = {}
        for id, text in self.texts.items():
            for run in set(_runs(metrics.words(text))):
                owners[run] = None if run in owners else id
        return owners


def _runs(words: list[str]) -> Iterator[int]:
    return (hash(tuple(words[start : start + RUN])) for start in range(len(words) - RUN + 1))


def _plain(text: str) -> str:
    return f" {' '.join(metrics.words(text))} "
