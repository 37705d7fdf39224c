"""One request to a page, and what a page is."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args
from urllib.parse import urlencode

from starlette.responses import Response

from dashboard.web.forms import Draft, as_typed, edits, opened_on
from dashboard.web.paging import Listing, listing
from memory_server.api import BadRequest, Caller, Host, Json, NotFound, project_address

Parameters = Mapping[str, str | int | None]
PAGE_SIZE = 20


class Visit:
    """A request to a page. The URL's `ns` chooses the namespace, and `as` the agent to view as."""

    def __init__(
        self,
        host: Host,
        caller: Caller,
        path: str,
        query: Mapping[str, str],
        form: Mapping[str, str],
    ) -> None:
        self.host, self.caller, self.path, self.form = host, caller, path, form
        self.query = {name: value for name, value in query.items() if value and name != "done"}
        self.changed_since: Json = {}  # the present values for which the form was refused
        self.namespaces: dict[str, int] = self.run_for_tenant("namespace_list")
        largest = next(iter(self.namespaces), "default")
        usual = "default" if self.namespaces.get("default") else largest
        self.namespace = query.get("ns") or caller.namespace or usual
        self.projects = _project_titles([*self.namespaces, self.namespace])
        self.title = self.projects.get(self.namespace, self.namespace)
        self.agents: list[Json] = self.run_for_tenant("agent_list")
        self.may_choose_agent = not caller.agent_id and caller.kind != "read_only"
        self.agent_id = self.query.get("as") if self.may_choose_agent else None
        if self.agent_id and all(agent["agent_id"] != self.agent_id for agent in self.agents):
            raise NotFound("No agent has that id; one is registered by its first write")
        self.caller = replace(caller, viewing_as=self.agent_id)
        self._tied = replace(self.caller, namespace=host.access(caller, self.namespace).namespace)

    def run(self, operation: str, /, **values: Any) -> Any:
        """Run an operation in the chosen namespace, as the chosen agent."""
        return self.host.run(operation, self._tied, {"agent_id": self.agent_id, **values})

    def run_for_tenant(self, operation: str, /, **values: Any) -> Any:
        return self.host.run(operation, self.caller, values)

    def choices(self, operation: str, field: str) -> list[str]:
        """List the values that a field of an operation takes."""
        kind = self.host.operations[operation].input.model_fields[field].annotation
        return list(get_args(kind))

    def fields(self, *names: str) -> dict[str, str]:
        """Those of the form's fields that are filled in."""
        return {name: self.form[name] for name in names if self.form.get(name, "").strip()}

    def version(self) -> Json:
        """All the values that the form was opened on, as an operation's `expected`."""
        return opened_on(self.form)

    def changes(self) -> Json:
        """The fields that were edited, with an `expected` of the values that they were opened on.
        An emptied field is None."""
        opened, edited = opened_on(self.form), edits(self.form)
        if not edited:
            raise BadRequest("Nothing in the form was changed, so nothing was saved.")
        values = {name: text if text.strip() else None for name, text in edited.items()}
        return values | {"expected": {name: opened[name] for name in edited}}

    def draft(self, current: Json, /, **identity: str) -> Draft:
        """Fill a form with the present values. The one that was just refused, known by the fields
        in `identity`, keeps its edits. It takes a newer version only where that has been shown."""
        fields = {name: as_typed(value) for name, value in current.items()}
        if not identity or not identity.items() <= self.form.items():
            return Draft(fields, current)
        opened, edited = opened_on(self.form), edits(self.form)
        kept = {name: self.changed_since.get(name, opened[name]) for name in edited}
        return Draft(fields | edited, current | kept, refused=True)

    def trust_levels(self) -> tuple[int, int]:
        """The viewed agent's registered trust level, and the one that it has for this caller."""
        [agent] = (each for each in self.agents if each["agent_id"] == self.agent_id)
        return agent["trust_level"], self.host.access(self.caller, agent_id=self.agent_id).trust

    def form_token(self) -> str:
        return secrets.token_urlsafe(9)

    def paged(self, rows: Sequence[Any], size: int = PAGE_SIZE, parameter: str = "page") -> Listing:
        """One page of a list that is at hand. Each list of a page has its own `parameter`."""
        return listing(self.query, lambda at: (rows[at : at + size], len(rows)), size, parameter)

    def fetch(
        self,
        operation: str,
        key: str,
        /,
        size: int = PAGE_SIZE,
        parameter: str = "page",
        **values: Any,
    ) -> Json:
        """Run an operation that takes `limit` and `offset` and replies with a `total`. In the
        reply, `key` becomes the listing of one page."""
        reply: Json = {}

        def rows_at(offset: int) -> tuple[Sequence[Any], int]:
            reply.update(self.run(operation, limit=size, offset=offset, **values))
            return reply[key], reply["total"]

        reply[key] = listing(self.query, rows_at, size, parameter)
        return reply

    def url(self, path: str, /, **parameters: str | int | None) -> str:
        kept: Parameters = {"ns": self.namespace, "as": self.agent_id, **parameters}
        return f"{path}?{urlencode({name: value for name, value in kept.items() if value})}"

    def here(self, /, **changes: str | int | None) -> str:
        return self.url(self.path, **{**self.query, **changes})


def _project_titles(namespaces: Iterable[str]) -> dict[str, str]:
    """Name each project after its repository or folder, or in full where two share that name."""
    addresses = {name: address for name in namespaces if (address := project_address(name))}
    short = {name: address.rpartition("/")[2] for name, address in addresses.items()}
    uses = Counter(short.values())
    return {name: x if x and uses[x] == 1 else addresses[name] for name, x in short.items()}


Action = Callable[[Visit], Parameters | None]


@dataclass
class Page:
    """`view` gives the template's values. A form posts to its own page and names an action, which
    may return changes to the page's query. `labels` has the page's words for the fields of
    operations, where they are not the fields' names."""

    path: str
    template: str
    view: Callable[[Visit], Json | Response]
    labels: Mapping[str, str]
    actions: dict[str, tuple[Action, str]] = field(default_factory=dict)

    def action(self, notice: str) -> Callable[[Action], Action]:
        def add(act: Action) -> Action:
            self.actions[act.__name__] = (act, notice)
            return act

        return add


def page(
    path: str, template: str = "", /, **labels: str
) -> Callable[[Callable[[Visit], Json | Response]], Page]:
    return lambda view: Page(path, template, view, labels)
