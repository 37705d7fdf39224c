"""Registers the dashboard."""

from typing import TYPE_CHECKING

from memory_server.api import hookimpl

if TYPE_CHECKING:
    from sqlalchemy import Table
    from starlette.routing import BaseRoute

    from memory_server.api import Access, Host, Operation, Section, Served


@hookimpl
def memdock_operations() -> "list[Operation]":
    from dashboard.operations import recalls, sign_in, votes_and_marks
    from memory_server.api import operations_in

    return operations_in(recalls, sign_in, votes_and_marks)


@hookimpl(trylast=True)  # as its last route takes any path under /ui
def memdock_routes() -> "list[BaseRoute]":
    from dashboard.web.routes import routes

    return routes()


@hookimpl
def memdock_settings() -> "list[type[Section]]":
    from dashboard.settings import DashboardSettings

    return [DashboardSettings]


@hookimpl
def memdock_commands() -> dict[str, str]:
    return {"dashboard": "dashboard.command:dashboard"}


@hookimpl
def memdock_recalled(host: "Host", served: "Served") -> None:
    from dashboard.recall_log import RecallLog

    host.singleton(RecallLog).add(served)


@hookimpl
def memdock_erase(host: "Host", access: "Access") -> None:
    from dashboard.recall_log import RecallLog

    host.singleton(RecallLog).drop(access.tenant, access.namespace)


@hookimpl
def memdock_tables() -> "list[Table]":
    from dashboard.tables import marks, sign_ins, votes

    return [marks, sign_ins, votes]
