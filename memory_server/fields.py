"""Field types that several requests share."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BeforeValidator, Field


def _as_name(value: Any) -> Any:
    """Hosts send numeric ids, and an empty string for none."""
    return str(value) if type(value) is int else None if value == "" else value


def _with_zone(moment: datetime) -> datetime:
    if not 1800 <= moment.year <= 3000:
        raise ValueError("must be a time between the years 1800 and 3000")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _storable(most_kib: int, value: dict[str, Any]) -> dict[str, Any]:
    try:
        size = len(orjson.dumps(value))
    except TypeError as error:
        raise ValueError(str(error)) from None
    if size > most_kib * 1024:
        raise ValueError(f"must be at most {most_kib} KiB of JSON")
    return value


JsonObject = Annotated[dict[str, Any], AfterValidator(partial(_storable, 1024))]
Metadata = Annotated[dict[str, Any], AfterValidator(partial(_storable, 64))]
Name = Annotated[str, Field(min_length=1, max_length=512)]
OptionalName = Annotated[Name | None, BeforeValidator(_as_name)]
Moment = Annotated[datetime, AfterValidator(_with_zone)]  # UTC where it names no offset
