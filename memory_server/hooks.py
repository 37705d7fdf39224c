"""The hooks of a plugin. Its module is named by an entry point in the group `memdock`.

That module is imported by `memdock --help`, so each hook imports what it needs when it is called.
"""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Protocol

import pluggy

from memory_server.core.errors import SetupError

if TYPE_CHECKING:
    from sqlalchemy import Table
    from starlette.routing import BaseRoute

    from memory_server.access import Access
    from memory_server.core.settings import Section
    from memory_server.host import Host
    from memory_server.operation import Operation
    from memory_server.proposals import Accept
    from memory_server.recall.found import Served

hookspec = pluggy.HookspecMarker("memdock")
hookimpl = pluggy.HookimplMarker("memdock")


class Hooks(Protocol):
    @hookspec
    def memdock_stores(self) -> Mapping[str, str]:
        """Store names, each with the `module:Class` to import when it is selected."""

    @hookspec
    def memdock_datasets(self) -> Mapping[str, str]:
        """Data sets for the benchmark, each with the `module:function` that loads it."""

    @hookspec
    def memdock_metrics(self) -> Mapping[str, str]:
        """Metrics for the benchmark, each with the `module:function` that scores one question."""

    @hookspec
    def memdock_operations(self) -> Iterable["Operation"]:
        """Operations to serve."""

    @hookspec
    def memdock_routes(self, host: "Host") -> Iterable["BaseRoute"]:
        """Starlette routes for what is not one operation, such as pages."""

    @hookspec
    def memdock_commands(self) -> Mapping[str, str]:
        """Commands of `memdock`, each with the `module:name` of a click command or group."""

    @hookspec
    def memdock_settings(self) -> Iterable[type["Section"]]:
        """Groups of settings, to be checked at start-up and listed."""

    @hookspec
    def memdock_tables(self) -> Iterable["Table"]:
        """Tables of the plugin's own in the ledger's database, made with `plugin_table`."""

    @hookspec
    def memdock_services(self, host: "Host") -> Iterable[AbstractContextManager[object]]:
        """Background work that runs for as long as the server does."""

    @hookspec
    def memdock_proposal_kinds(self, host: "Host") -> Mapping[str, "Accept"]:
        """Kinds of proposal, each with what accepting one does."""

    @hookspec
    def memdock_recalled(self, host: "Host", served: "Served") -> None:
        """A caller was given memories. This runs on the request's path, so it must not wait."""

    @hookspec
    def memdock_problems(self, host: "Host") -> Mapping[str, str]:
        """What is degraded and why, for `/health` and `memdock doctor`."""

    @hookspec
    def memdock_purging(self, host: "Host", access: "Access") -> None:
        """A purge is about to begin: store what still waits outside the ledger, for it to reach."""

    @hookspec
    def memdock_erase(self, host: "Host", access: "Access") -> None:
        """Memories of this namespace were purged: drop any text of it kept outside the ledger."""

    @hookspec
    def memdock_doctor(self) -> Mapping[str, str]:
        """What is wrong with the set-up outside the server, for `memdock doctor` alone."""


def load_plugins() -> pluggy.PluginManager:
    plugins = pluggy.PluginManager("memdock")
    plugins.add_hookspecs(Hooks)
    for entry in entry_points(group="memdock"):
        if plugins.has_plugin(entry.name):
            continue  # a package can be on the path twice
        try:
            plugins.register(entry.load(), entry.name)
        except Exception as error:
            package = entry.dist.name if entry.dist else entry.name
            raise SetupError(
                f"The plugin {entry.value} cannot be loaded: {type(error).__name__}: {error}\n"
                f"Correct and reinstall the package {package}, or uninstall it."
            ) from error
    return plugins
