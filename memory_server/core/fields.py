"""Field types that several requests share."""

import re
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BeforeValidator, Field

FREE_FORM = ("data", "metadata")  # fields that hold whatever a user put there

_BARE_DATE = re.compile(r"(?:19|20)\d\d(?:\d{2}|\d{4}|\d{8}|\d{10})?")


def _as_name(value: Any) -> Any:
    """Read a numeric id as text and an empty string as none, since hosts send both."""
    return str(value) if type(value) is int else None if value == "" else value


def _not_a_bare_date(value: Any) -> Any:
    """Refuse a date such as 20210301, which would be read as seconds and land in 1970."""
    if isinstance(value, str | int) and _BARE_DATE.fullmatch(str(value).strip()):
        raise ValueError("must be a date with hyphens, such as 2021-03-01, or an epoch time")
    return value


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
# As a person typed it: spaces around it are a slip.
TypedName = Annotated[OptionalName, BeforeValidator(lambda v: v.strip() if type(v) is str else v)]
# UTC where it names no offset.
Moment = Annotated[datetime, BeforeValidator(_not_a_bare_date), AfterValidator(_with_zone)]
