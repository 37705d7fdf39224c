"""Field types that several requests share."""

from datetime import UTC, datetime
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BeforeValidator, Field

MAX_OBJECT_BYTES = 1024 * 1024


def _as_name(value: Any) -> Any:
    """Hosts send numeric ids, and an empty string for none."""
    return str(value) if type(value) is int else None if value == "" else value


def _with_zone(moment: datetime) -> datetime:
    if not 1800 <= moment.year <= 3000:
        raise ValueError("must be a time between the years 1800 and 3000")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _storable(value: dict[str, Any]) -> dict[str, Any]:
    try:
        size = len(orjson.dumps(value))
    except TypeError as error:
        raise ValueError(str(error)) from None
    if size > MAX_OBJECT_BYTES:
        raise ValueError("must be at most 1 MiB of JSON")
    return value


JsonObject = Annotated[dict[str, Any], AfterValidator(_storable)]
Name = Annotated[str, Field(min_length=1, max_length=512)]
OptionalName = Annotated[Name | None, BeforeValidator(_as_name)]
Moment = Annotated[datetime, AfterValidator(_with_zone)]  # UTC where it names no offset
