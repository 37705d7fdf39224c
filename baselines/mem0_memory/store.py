import uuid
from collections.abc import Collection, Iterable, Sequence
from importlib.util import find_spec
from itertools import compress, islice
from typing import Any

from baselines.common.baseline import share_a_word, unit_score
from baselines.common.indexed import IndexedBaseline
from baselines.common.turn import Turn
from baselines.mem0_memory.engine import Engine, Fact, active_signals
from baselines.settings import Mem0Settings
from memory_server.api import Hit, Memory, Query, Settings, chunks
from memory_server.api.text import text_terms

for package in ("mem0", "chromadb"):  # mem0 may only be imported once its folder is known
    if find_spec(package) is None:
        raise ModuleNotFoundError(package, name=package)

CONTEXT_MESSAGES = 10  # what mem0 shows its extractor
SIMILAR_FACTS = 20  # looked at for each forgotten text
DIALOGUE = ("user", "assistant")


class Mem0Memory(IndexedBaseline[Mem0Settings, Engine], section=Mem0Settings):
    def open(self) -> None:
        self.messages_per_call = self.config.messages_per_add if self.llm else 64
        self._turns = self.state.table(Turn)
        self._facts = self.state.table(Fact)

    def store(self, memories: Sequence[Memory]) -> None:
        with self.index() as engine, self.state.transaction():
            self.index_is_current = False
            turns = [self._turns.put(Turn.of(memory)) for memory in memories]
            for group in chunks(turns, self.config.messages_per_add):
                covered = self._extract(engine, [turn for turn in group if self._is_dialogue(turn)])
                for turn in group:
                    if turn.id not in covered:
                        message = {"role": "user", "content": turn.line}
                        [id_] = engine.add([message], turn.at, infer=False)
                        self._keep(id_, turn)
        self.index_is_current = True

    def search(self, query: Query) -> list[Hit]:
        if not self._facts:
            return []
        with self.index() as engine:
            results = engine.search(query.text, query.top_k)
        hits = []
        for result in results:
            hit = self._hit(self._facts[result["id"]])
            hit.score, hit.signals = unit_score(result["score"]), result.get("score_details")
            hits.append(hit)
        return hits

    def everything(self) -> Iterable[Hit]:
        return map(self._hit, self._facts)

    def forget(self, ids: Collection[str]) -> None:
        gone = {id_ for id_ in ids if id_ in self._turns}
        if not gone:
            return
        with self.index() as engine:
            derived = self._derived_from(engine, gone)
            self.index_is_current = False
            engine.delete(fact.id for fact in derived)
            self.close_index()
            engine.scrub()
        with self.state.transaction():
            for id_ in gone:
                self._turns.drop(id_)
            for fact in derived:
                self._facts.drop(fact.id)
            kept = {fact.source_ids[0] for fact in self._facts if not fact.extracted}
            for id_ in {id_ for fact in derived for id_ in fact.source_ids} - gone - kept:
                self._keep(str(uuid.uuid4()), self._turns[id_])

    def rows(self, limit: int) -> list[dict[str, Any]]:
        return [fact.model_dump(mode="json") for fact in islice(self._facts.newest(), limit)]

    @classmethod
    def replay_cost(cls, settings: Settings) -> float:
        return 1 / cls.configuration(settings).messages_per_add

    @classmethod
    def mode(cls, settings: Settings, has_llm: bool) -> str | None:
        config = cls.configuration(settings)
        signals = active_signals(config)
        if has_llm:
            # The package is not its paper's algorithm, so the label does not say "paper".
            preset = f"{config.label}, ".replace("paper", "2.x") if config.label else ""
            return preset + "+".join(signals)
        # mem0 links entities only to facts that it extracted.
        return "no-llm, " + "+".join(name for name in signals if name != "entities")

    def open_index(self) -> Engine:
        engine = Engine(self.data_dir, self.settings, self.embedder, self.llm, self.config)
        latest = islice(filter(self._is_dialogue, self._turns.newest()), CONTEXT_MESSAGES)
        engine.recall_messages(map(_message, reversed(list(latest))))
        return engine

    def update_index(self, index: Engine) -> None:
        indexed = index.ids()
        index.delete([id_ for id_ in indexed if id_ not in self._facts])
        index.restore([fact for fact in self._facts if fact.id not in indexed])

    def _is_dialogue(self, turn: Turn) -> bool:
        return self.llm is not None and turn.role in DIALOGUE

    def _extract(self, engine: Engine, turns: Sequence[Turn]) -> set[str]:
        """Have mem0 extract facts, and return the messages that need not be kept word for word."""
        if not turns:
            return set()
        sources, at = [turn.id for turn in turns], turns[0].at
        for id_, text in engine.add(list(map(_message, turns)), at, infer=True).items():
            self._facts.put(Fact(id=id_, text=text, source_ids=sources, at=at, extracted=True))
        extracted = engine.models.extracted
        if extracted is None and not self.config.as_published:
            return set()
        if extracted is None or not self.config.keep_unextracted:
            return set(sources)
        return {turn.id for turn in turns if share_a_word(turn.content, " ".join(extracted))}

    def _keep(self, id_: str, turn: Turn) -> None:
        fact = Fact(id=id_, text=turn.line, source_ids=[turn.id], at=turn.at, extracted=False)
        self._facts.put(fact)

    def _derived_from(self, engine: Engine, gone: set[str]) -> list[Fact]:
        """Find the facts that may repeat these messages. The extractor also sees earlier messages
        and facts, so a later fact may do so in their words or in others."""
        direct = [fact for fact in self._facts if not gone.isdisjoint(fact.source_ids)]
        others = [f for f in self._facts if f.extracted and gone.isdisjoint(f.source_ids)]
        if not others:
            return direct
        words = {term for id_ in gone for term in text_terms(self._turns[id_].content)}
        since_gone: dict[str, int] = {}  # for each later message, the dialogue since the last one
        count = None
        for turn in self._turns:
            if turn.id in gone:
                count = 0
                continue
            words.difference_update(text_terms(turn.line))
            if count is not None:
                since_gone[turn.id] = count
                count += turn.role in DIALOGUE
        texts = {*(self._turns[id_].line for id_ in gone), *(fact.text for fact in direct)}
        alike = self._nearer_to(engine, texts)

        def repeats(fact: Fact) -> bool:
            terms = set(text_terms(fact.text))
            since = since_gone.get(fact.source_ids[0])
            if since is not None and (since < CONTEXT_MESSAGES or fact.id in alike):
                return not terms <= set(text_terms(self._said(fact)))
            return not words.isdisjoint(terms)

        return direct + list(filter(repeats, others))

    def _nearer_to(self, engine: Engine, texts: Collection[str]) -> set[str]:
        """The facts that are nearer in meaning to one of the texts than to their own messages."""
        found = {result["id"] for text in texts for result in engine.search(text, SIMILAR_FACTS)}
        facts = [fact for id_ in found if (fact := self._facts[id_]).extracted]
        if not facts:
            return set()
        embed = self.embedder.embed
        vectors, own = embed([f.text for f in facts]), embed([self._said(f) for f in facts])
        nearer = (vectors @ embed(list(texts)).T).max(axis=1) > (vectors * own).sum(axis=1)
        return {fact.id for fact in compress(facts, nearer)}

    def _said(self, fact: Fact) -> str:
        return "\n".join(_message(self._turns[id_])["content"] for id_ in fact.source_ids)

    def _hit(self, fact: Fact) -> Hit:
        if fact.extracted:
            return Hit(fact.text, fact.source_ids, id=fact.id)
        return Hit(self._turns[fact.source_ids[0]].content, fact.source_ids)


def _message(turn: Turn) -> dict[str, str]:
    """Put a turn's time and speaker in its text, as mem0 shows its extractor neither."""
    return {"role": turn.role or "user", "content": f"[{turn.at:%Y-%m-%d %H:%M}] {turn.line}"}
