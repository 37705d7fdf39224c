"""What keeps other sites and stored text from acting in a page."""

from urllib.parse import parse_qsl

from starlette.requests import Request

from memory_server.api import Forbidden, InvalidArguments

MAX_FIELDS = 100

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# A report brings its own script. It gets an origin of its own, so it cannot use the cookie.
REPORT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)


def refuse_other_sites(request: Request) -> None:
    """Refuse a change that has no Origin, and a page that another site loads unseen. The host has
    already refused an Origin that is not its own."""
    headers = request.headers
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if request.method == "POST" and (foreign or "origin" not in headers):
        raise Forbidden("Changes are taken only from the dashboard's own forms")
    if foreign and headers.get("sec-fetch-dest") != "document":
        raise Forbidden("Requests from other web pages are refused")


def parse_fields(encoded: bytes) -> dict[str, str]:
    """Parse a query or a form. Browsers send line breaks as CR LF, and NUL is not storable."""
    try:
        pairs = parse_qsl(encoded.decode(), keep_blank_values=True, max_num_fields=MAX_FIELDS)
    except ValueError:
        raise InvalidArguments("That is not a form of this dashboard") from None
    return {name: value.replace("\r\n", "\n").replace("\0", "\ufffd") for name, value in pairs}
