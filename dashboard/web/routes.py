"""From a request to a page."""

from collections.abc import Callable, Mapping
from functools import partial

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from dashboard.pages import PAGES
from dashboard.recall_log import inside_page
from dashboard.web import sessions
from dashboard.web.forms import Submissions, edits, typed
from dashboard.web.messages import in_words, label
from dashboard.web.protection import HEADERS, parse_fields, refuse_other_sites
from dashboard.web.rendering import render, unsent
from dashboard.web.visit import Page, Visit, page
from memory_server.api import BadRequest, Json, MemdockError, NotFound, Stale, Unauthorized
from memory_server.api.web import read_body

Responder = Callable[[Request, Mapping[str, str]], Response]


def routes() -> list[BaseRoute]:
    return [
        Mount("/ui/static", StaticFiles(packages=[("dashboard", "static")])),
        _route("/ui/enter", sessions.by_link, "GET"),
        _route("/ui/sign-in", sessions.by_key, "POST"),
        _route("/ui/sign-in", sessions.onward, "GET"),
        _route("/ui/sign-out", sessions.onward, "GET"),
        _route("/ui/sign-out", sessions.sign_out, "POST"),
        *(_route(each.path, partial(_serve, each), "GET", "POST") for each in (*PAGES, _elsewhere)),
    ]


@page("/ui/{rest:path}")
def _elsewhere(visit: Visit) -> Response:
    wanted = visit.path.rstrip("/")
    if wanted == "/ui":
        return RedirectResponse(visit.url("/"))
    if any(known.path == wanted for known in PAGES):
        return RedirectResponse(visit.url(wanted, **visit.query))
    raise NotFound("The dashboard has no page at this address")


def _route(path: str, respond: Responder, *methods: str) -> Route:
    """Make a protected route. `respond` gets the form of a POST, or else the query."""

    def work(request: Request, encoded: bytes) -> Response:
        inside_page.set(True)
        try:
            return respond(request, parse_fields(encoded))
        except MemdockError as error:
            return render("refused.html", error.status, error=error.message)

    async def endpoint(request: Request) -> Response:
        refuse_other_sites(request)
        posted = request.method == "POST"
        encoded = await read_body(request) if posted else request.scope["query_string"]
        workers = request.app.state.workers
        response = await anyio.to_thread.run_sync(work, request, encoded, limiter=workers)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return Route(path, endpoint, methods=methods)


def _serve(page: Page, request: Request, fields: Mapping[str, str]) -> Response:
    """Show a page, or act on its form. A refused form returns with the reason and its text."""
    posted = request.method == "POST"
    query = parse_fields(request.scope["query_string"]) if posted else fields
    form = fields if posted else {}
    address = f"{request.url.path}?{request.url.query}"
    kept = unsent(address, form, page.labels)
    try:
        caller, has_session = sessions.visitor(request)
    except Unauthorized:
        return render("sign_in.html", 401, **kept)
    if form.get("tenant", caller.tenant) != caller.tenant:
        other = (
            f"That page was opened in the tenant {form['tenant']}, and this browser has since "
            f"signed in to {caller.tenant}. Sign in to {form['tenant']} to save the change."
        )
        return render("sign_in.html", 409, error=other, **kept)
    try:
        visit = Visit(request.app.state.host, caller, request.url.path, query, form)
    except MemdockError as error:
        return render("refused.html", error.status, error=in_words(error, page.labels), **kept)
    origin = str(request.base_url).rstrip("/")
    show = partial(render, visit=visit, has_session=has_session, origin=origin)
    status, refusal = 200, {}
    if posted:
        try:
            return RedirectResponse(_act(page, visit), 303)
        except MemdockError as error:
            status, refusal = error.status, _refusal(page, visit, error)
    try:
        shown = page.view(visit)
    except MemdockError as error:
        return show("refused.html", error.status, error=in_words(error, page.labels), **kept)
    if isinstance(shown, Response):
        return shown
    done = None if posted else page.actions.get(query.get("done", ""))
    return show(page.template, status, notice=done and done[1], **refusal, **shown)


def _act(page: Page, visit: Visit) -> str:
    """Do what the form asks, and return the address to go on to."""
    name = visit.form.get("action", "")
    if name not in page.actions:
        raise BadRequest("This page has no such action")
    action, _ = page.actions[name]

    def act() -> str:
        return visit.here(**(action(visit) or {}), done=name)

    if "once" not in visit.form:
        return act()
    return visit.host.singleton(Submissions).once((visit.caller, visit.here(), visit.form), act)


def _refusal(page: Page, visit: Visit, error: MemdockError) -> Json:
    """Say why, and of a stale form give each field's present value beside the typed one."""
    if isinstance(error, Stale) and error.details:
        visit.changed_since = error.details["current"]
    edited = edits(visit.form)
    both = [
        (label(name, page.labels), now, edited.get(name))
        for name, now in visit.changed_since.items()
    ]
    written = {page.labels[name]: x for name, x in typed(visit.form).items() if name in page.labels}
    return {"problem": in_words(error, page.labels), "both_values": both, "written": written}
