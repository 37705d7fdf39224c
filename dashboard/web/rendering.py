"""Templates, and how they write numbers and times."""

import json
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from starlette.responses import HTMLResponse

from dashboard.web.forms import typed
from dashboard.web.messages import label

if TYPE_CHECKING:
    from jinja2 import Environment
    from jinja2.runtime import Context

_RECENT = ((60, 0, "just now"), (3600, 60, "{} min ago"), (86_400, 3600, "{} h ago"))


def render(template: str, status: int, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(template).render(values), status)


def unsent(address: str, form: Mapping[str, str], labels: Mapping[str, str]) -> dict[str, Any]:
    """The values with which a page keeps a form for sending to its address again."""
    shown = {label(name, labels): text for name, text in typed(form).items()}
    return {"next": address, "unsent": form, "unsent_text": shown}


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, pass_context

    templates = Environment(
        loader=PackageLoader("dashboard"),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["version"] = version("memdock")
    templates.filters.update(
        number=_number,
        counted=lambda count, one, many="": f"{count:,} {one if count == 1 else many or one + 's'}",
        words=lambda name: str(name).replace("_", " "),
        pretty=lambda value: json.dumps(value, ensure_ascii=False, indent=2, default=str),
        shell=lambda text: shlex.quote(str(text)),
        day=datetime.fromisoformat,
        ago=pass_context(_ago),
        exact=pass_context(lambda context, text: f"{_local(context, text):%Y-%m-%d %H:%M %Z}"),
    )
    return templates


def _number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _local(context: "Context", text: str) -> datetime:
    zone: tzinfo | None = context["visit"].host.settings.dashboard_timezone
    return datetime.fromisoformat(text).astimezone(zone)


def _ago(context: "Context", text: str) -> str:
    moment = _local(context, text)
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for below, unit, phrase in _RECENT:
        if 0 <= seconds < below:
            return phrase.format(unit and int(seconds // unit))
    return f"{moment.day} {moment:%b %Y}"
