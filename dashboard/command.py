"""`memdock dashboard`."""

from typing import Annotated
from urllib.parse import urlencode

import typer

from memory_server.cli.common import Namespace, Tenant


def dashboard(
    namespace: Namespace = None,
    tenant: Tenant = "default",
    browser: Annotated[bool, typer.Option(help="Open the link as well as print it.")] = True,
) -> None:
    """Open the dashboard, signed in. It starts a server if none runs."""
    import webbrowser

    from memory_server.cli.client import connect
    from memory_server.daemon import ensure_server

    card = ensure_server()
    with connect() as client:
        link = card.url + client.run("sign_in_link", tenant_id=tenant)["path"]
    if namespace:
        link += "&" + urlencode({"ns": namespace})
    print(link, flush=True)
    if browser:
        webbrowser.open(link)
