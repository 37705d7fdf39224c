"""Long collections in which hundreds of people or things are described in much the same words.

Only a name tells them apart, which a life of one person is too short to teach. In
`directories.json`, `|` parts alternatives and `#` is a number."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memory_server.core.records import Memory
from scripts.fit.material import DAY, START, Case, Collection

FORMS = Path(__file__).with_name("directories.json")
DIRECTORIES = "directories"
ENTRIES = 240
SESSION_SIZES = (1, 1, 1, 2, 2, 3, 4)  # entries


@dataclass(frozen=True)
class Entry:
    name: str
    kind: str
    texts: dict[int | None, str]  # by the detail that each tells; None for the introduction
    values: dict[int, str]

    def evidence(self, *details: int | None) -> set[str]:
        return {f"{self.name}:{detail}" for detail in details}

    def by_name(self, detail: int) -> set[str]:
        """Return what shows that this detail is of this name."""
        return self.evidence(detail, detail if self.name in self.texts[detail] else None)


def directories(folds: int) -> Iterator[Collection]:
    for number, form in enumerate(json.loads(FORMS.read_bytes())):
        chance = random.Random(number)
        drawn = ("".join(_pick(part, chance) for part in form["names"]) for _ in range(ENTRIES))
        names, memories, cases = list(dict.fromkeys(drawn)), [], []
        while names:
            size, said = chance.choice(SESSION_SIZES), START + chance.randrange(365) * DAY
            entries, names = [_entry(form, name, chance) for name in names[:size]], names[size:]
            memories += [
                Memory(
                    content=text,
                    external_id=f"{entry.name}:{detail}",
                    role="user",
                    session_id=entries[0].name,
                    occurred_at=said,
                )
                for entry in entries
                for detail, text in entry.texts.items()
            ]
            cases += [_case(form, entries, chance) for _ in range(2)]
        yield Collection(f"{DIRECTORIES}-{number}", number % folds, memories, cases)


def _entry(form: dict[str, Any], name: str, chance: random.Random) -> Entry:
    words = {"name": name, "kind": _pick(form["kinds"], chance)}
    entry = Entry(name, words["kind"], {None: form["intro"].format(**words)}, {})
    for detail in chance.sample(range(len(form["details"])), len(form["details"])):
        statement, values, *_ = form["details"][detail]
        who, value = chance.choice(form["refer"]).format(**words), _pick(values, chance)
        entry.values[detail] = value
        entry.texts[detail] = _pick(statement, chance).format(who=who, value=value)
    return entry


def _case(form: dict[str, Any], entries: list[Entry], chance: random.Random) -> Case:
    """Ask for a detail of one entry of a session, by its name or by other details, or of two."""
    entry = chance.choice(entries)
    asked, *known = chance.sample(list(entry.values), 3)
    how = chance.random()
    if len(entries) > 1 and how < 0.4:
        pair = chance.sample(entries, 2)
        who = form["both"].format(*(each.name for each in pair))
        evidence = pair[0].by_name(asked) | pair[1].by_name(asked)
    elif how < 0.6:
        who, evidence = entry.name, entry.by_name(asked)
    else:
        clue = form["details"][known[0]][3].format(value=entry.values[known[0]])
        who = form["described"].format(clue=clue, kind=entry.kind)
        evidence = entry.evidence(asked, known[0])
    question = _pick(form["details"][asked][2], chance).format(who=who)
    lead = _pick(form["chatter"], chance) if chance.random() < 0.25 else ""
    return Case(lead + question, DIRECTORIES, "", frozenset(evidence))


def _pick(alternatives: str, chance: random.Random) -> str:
    if alternatives == "#":
        return str(chance.randrange(1000, 99_999))
    return chance.choice(alternatives.split("|"))
