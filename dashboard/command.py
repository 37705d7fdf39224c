"""`memdock dashboard`."""

from urllib.parse import urlencode

import click

from memory_server.api.cli import options


@click.command()
@options.namespace
@options.tenant
@click.option("--browser/--no-browser", default=True, help="Open the link as well as print it.")
def dashboard(namespace: str | None, tenant: str, browser: bool) -> None:
    """Open the dashboard, signed in. It starts a server if none runs."""
    import webbrowser

    from memory_server.api.cli import connect, ensure_server

    server = ensure_server()
    with connect() as client:
        link = server.url + client.run("sign_in_link", tenant_id=tenant)["path"]
    if namespace:
        link += "&" + urlencode({"ns": namespace})
    print(link, flush=True)
    if browser:
        webbrowser.open(link)
