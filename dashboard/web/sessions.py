"""Signing in and out. Only the dashboard reads the cookie, so it opens no other route."""

from collections.abc import Mapping
from functools import partial
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from dashboard.operations import sign_in
from dashboard.pages import PAGES
from dashboard.web.protection import parse_fields
from dashboard.web.rendering import render, unsent
from memory_server.api import Caller, Unauthorized
from memory_server.api.web import caller_of


def _cookie(request: Request) -> str:
    """Name the cookie after the port, as browsers share cookies between ports."""
    return f"memdock_{request.url.port or 'session'}"


def signed_in(request: Request) -> Caller | None:
    token = request.cookies.get(_cookie(request))
    return sign_in.holder(request.app.state.host, token) if token else None


def visitor(request: Request) -> tuple[Caller, bool]:
    """The caller, and whether by a cookie."""
    if caller := signed_in(request):
        request.app.state.gate.count_request(caller)
        return caller, True
    return caller_of(request), False


def by_key(request: Request, form: Mapping[str, str]) -> Response:
    """Sign in, and go on to the page that was wanted or offer the form that waited for it."""
    wanted, waiting = _wanted(request), parse_fields(form.get("unsent", "").encode())
    labels = next((page.labels for page in PAGES if page.path == wanted.partition("?")[0]), {})
    show = partial(render, "sign_in.html", **unsent(wanted, waiting, labels))
    try:
        caller = request.app.state.gate.admit({"x-api-key": form.get("key", "")}, None)
    except Unauthorized as error:
        return show(401, error=error.message)
    response = show(200, signed_in=True) if waiting else RedirectResponse(wanted, 303)
    return _start(request, caller, response)


def onward(request: Request, _query: Mapping[str, str]) -> Response:
    """Answer the reload of a form's address."""
    return RedirectResponse(_wanted(request), 303)


def _wanted(request: Request) -> str:
    wanted = request.query_params.get("next", "")
    return wanted if wanted.startswith(("/ui/", "/?")) else "/"


def by_link(request: Request, query: Mapping[str, str]) -> Response:
    namespace = query.get("ns")
    path = "/?" + urlencode({"ns": namespace}) if namespace else "/"
    if caller := sign_in.spend(request.app.state.host, query.get("token", ""), once=True):
        return _start(request, caller, RedirectResponse(path, 303))
    if not signed_in(request):
        return render("sign_in.html", 401, error="This link was used or has expired", next=path)
    return RedirectResponse(path, 303)


def sign_out(request: Request, _form: Mapping[str, str]) -> Response:
    _end(request)
    response = RedirectResponse("/", 303)
    response.delete_cookie(_cookie(request))
    return response


def _end(request: Request) -> None:
    if token := request.cookies.get(_cookie(request)):
        sign_in.spend(request.app.state.host, token, once=False)


def _start(request: Request, caller: Caller, response: Response) -> Response:
    _end(request)
    headers = request.headers
    response.set_cookie(
        _cookie(request),
        sign_in.issue(request.app.state.host, caller),
        max_age=sign_in.SESSION_SECONDS,
        httponly=True,
        samesite="lax",
        secure=(headers.get("origin") or headers.get("x-forwarded-proto", "")).startswith("https"),
    )
    return response
