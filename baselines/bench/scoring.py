"""From what a store returned to the messages that it stands on, and their scores."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from baselines.bench import metrics
from baselines.bench.data import Conversation, Question
from baselines.bench.results import Item, Outcome

CUTOFFS = (1, 3, 5, 10, 20, 50, 100)
RUN = 8  # consecutive words that identify a message
IN_BUDGET = "recall in budget"
EXCHANGE = 2  # messages that one item may stand for without quoting them


def cutoffs(k: int) -> list[int]:
    return [*(cutoff for cutoff in CUTOFFS if cutoff < k), k]


class Scorer:
    def __init__(self, conversation: Conversation, k: int, max_chars: int) -> None:
        self.texts = {message.id: message.content for message in conversation.messages}
        self.sessions = {message.id: message.session for message in conversation.messages}
        self.k = k
        self.max_chars = max_chars

    def score(self, outcome: Outcome, question: Question, longer: Sequence[Item] | None) -> None:
        """Fill in the outcome's scores. `longer` is a ranking with items enough to fill the
        budget, or None if the store gave none. What rests on a failed query is None."""
        for item in (*outcome.items, *(longer or ())):
            if not item.source_ids:
                item.source_ids = self._recognised(item.content, question.evidence)
                item.matched_by_text = True
        if not (evidence := question.evidence):
            return
        ranked = list(dict.fromkeys(_cited(outcome.items)))[: self.k]
        shown = {id for item in outcome.items for id in self._shown(item)}
        scores = {
            **{f"recall@{k}": metrics.recall(ranked[:k], evidence) for k in cutoffs(self.k)},
            f"item recall@{self.k}": metrics.recall(shown, evidence),
            f"nDCG@{self.k}": metrics.ndcg(ranked, evidence, self.k),
            "MRR": metrics.reciprocal_rank(ranked, evidence),
        }
        deep = {IN_BUDGET: metrics.recall(set(self._in_budget(longer or (), evidence)), evidence)}
        if question.sessions:
            sessions = list(dict.fromkeys(map(self.sessions.get, _cited(longer or ()))))
            for k in (min(self.k, 5), self.k):
                deep[f"session recall@{k}"] = float(set(question.sessions) <= set(sessions[:k]))
        outcome.scores.update(dict.fromkeys(scores) if outcome.error else scores)
        outcome.scores.update(dict.fromkeys(deep) if longer is None else deep)

    def _shown(self, item: Item) -> Sequence[str]:
        """Return the messages that an item shows. A profile may cite all and show few."""
        cited = item.source_ids
        if len(cited) <= EXCHANGE:
            return cited
        quoted = set(self._quoted(item.content, cited))
        return [id for id in cited if id in quoted] or cited[:EXCHANGE]

    def _in_budget(self, items: Sequence[Item], evidence: Sequence[str]) -> Iterator[str]:
        """The messages reached by reading items in order until the budget is spent. An item's
        text pays for the messages that it quotes, or else for the first that it cites. Any other
        is charged its own length, so that citing more gains nothing."""
        spare = self.max_chars
        for item in items:
            fits = len(item.content) / 2 <= spare
            if item.matched_by_text:
                yield from self._recognised(item.content[: max(spare, 0)], evidence)
            spare -= len(item.content)
            if item.matched_by_text or not fits:
                continue
            cited = item.source_ids
            quoted = self._quoted(item.content, cited) if len(cited) > 1 else []
            paid = [id for id in cited if id in quoted] or cited[:1]
            for id in cited:
                spare -= 0 if id in paid else len(self.texts[id])
                if id in paid or spare >= 0:
                    yield id

    def _recognised(self, text: str, evidence: Sequence[str]) -> list[str]:
        """Find the messages in a text that cites none. Short ones that are no evidence take their
        places too, or a dump of them would rank perfectly."""
        return self._quoted(text, [*evidence, *self._without_own_run])

    def _quoted(self, text: str, sought: Sequence[str]) -> list[str]:
        """The messages whose words appear in the text, in the order that they appear."""
        words, plain = metrics.words(text), _plain(text)
        places: dict[str, int] = {}
        for place, run in enumerate(_runs(words)):
            if id := self._owners.get(run):
                places.setdefault(id, place)
        # A short or repeated message has no run of its own, so these are also sought whole.
        # Longest first, and each stretch of text once: "yes" is not found inside another message.
        wholes = {id: self._plain_texts[id] for id in (*sought, *places)}
        for id, whole in sorted(wholes.items(), key=lambda pair: -len(pair[1])):
            if whole.strip() and (start := plain.find(whole)) >= 0:
                places.setdefault(id, plain.count(" ", 0, start))
                plain = plain.replace(whole, re.sub(r"\S", "-", whole), 1)
        return sorted(places, key=places.__getitem__)

    @cached_property
    def _plain_texts(self) -> dict[str, str]:
        return {id: _plain(text) for id, text in self.texts.items()}

    @cached_property
    def _without_own_run(self) -> list[str]:
        owners = set(self._owners.values())
        return [id for id in self.texts if id not in owners]

    @cached_property
    def _owners(self) -> dict[int, str | None]:
        """The message that holds each run of words, or None where several do."""
        owners: dict[int, str | None] = {}
        for id, text in self.texts.items():
            for run in set(_runs(metrics.words(text))):
                owners[run] = None if run in owners else id
        return owners


def _cited(items: Sequence[Item]) -> Iterator[str]:
    return (id for item in items for id in item.source_ids)


def _runs(words: list[str]) -> Iterator[int]:
    return (hash(tuple(words[start : start + RUN])) for start in range(len(words) - RUN + 1))


def _plain(text: str) -> str:
    return f" {' '.join(metrics.words(text))} "
