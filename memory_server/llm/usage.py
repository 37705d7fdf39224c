"""Usage by day and caller, and the daily cap."""

from dataclasses import dataclass, fields
from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from memory_server.errors import Unavailable
from memory_server.llm.settings import LLMSettings


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_calls: int = 0  # of `calls`, those answered from disk
    failures: int = 0  # errors and unusable replies


COUNTS = [field.name for field in fields(Usage)]
llm_usage = sa.Table(
    "llm_usage",
    sa.MetaData(),
    sa.Column("day", sa.String, primary_key=True),
    sa.Column("caller", sa.String, primary_key=True),
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in COUNTS),
)


def today() -> str:
    return datetime.now(UTC).date().isoformat()


class Meter:
    def __init__(self, engine: sa.Engine, settings: LLMSettings) -> None:
        self._engine = engine
        self._settings = settings
        llm_usage.create(engine, checkfirst=True)

    def reserve(self, day: str, caller: str) -> None:
        """Count a call before it is made, so that concurrent callers cannot pass the cap."""
        with self._engine.begin() as connection:
            self._add(connection, day, caller, calls=1)
            if reached := self._cap_reached(connection, day, reserved=1):
                raise Unavailable(reached)

    def add(self, day: str, caller: str, **counts: int) -> None:
        with self._engine.begin() as connection:
            self._add(connection, day, caller, **counts)

    def cap_reached(self) -> str | None:
        with self._engine.connect() as connection:
            return self._cap_reached(connection, today(), reserved=0)

    def by_caller(self, day: str | None) -> dict[str, Usage]:
        with self._engine.connect() as connection:
            return self._by_caller(connection, day)

    def _by_caller(self, connection: sa.Connection, day: str | None) -> dict[str, Usage]:
        sums = (sa.func.sum(llm_usage.c[name]) for name in COUNTS)
        query = sa.select(llm_usage.c.caller, *sums).group_by(llm_usage.c.caller)
        rows = connection.execute(query.where(llm_usage.c.day == day) if day else query)
        return {caller: Usage(*map(int, counts)) for caller, *counts in rows}

    def _cap_reached(self, connection: sa.Connection, day: str, reserved: int) -> str | None:
        usages = self._by_caller(connection, day).values()
        calls = sum(usage.calls - usage.cached_calls for usage in usages) - reserved
        tokens = sum(usage.input_tokens + usage.output_tokens for usage in usages)
        for unit, spent, cap in (
            ("calls", calls, self._settings.daily_calls),
            ("tokens", tokens, self._settings.daily_tokens),
        ):
            if cap is not None and spent >= cap:
                return (
                    f"The daily cap of {cap} LLM {unit} is reached. Work resumes at 00:00 UTC, "
                    f"or raise MEMORY_LLM_DAILY_{unit.upper()}"
                )
        return None

    def _add(self, connection: sa.Connection, day: str, caller: str, **counts: int) -> None:
        insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
        connection.execute(
            insert(llm_usage)
            .values(day=day, caller=caller, **dict.fromkeys(COUNTS, 0) | counts)
            .on_conflict_do_update(
                index_elements=["day", "caller"],
                set_={name: llm_usage.c[name] + count for name, count in counts.items()},
            )
        )
