"""Registers reflection, its jobs and the review queue."""

from typing import TYPE_CHECKING

from memory_server.hooks import hookimpl

if TYPE_CHECKING:
    from starlette.routing import BaseRoute

    from memory_server.host import Host
    from memory_server.jobs.service import JobService
    from memory_server.operation import Operation
    from memory_server.proposals import Accept
    from memory_server.settings import Section


@hookimpl
def memdock_operations() -> "list[Operation]":
    from memory_server.http import probes
    from memory_server.jobs import managing, starting
    from memory_server.operation import operations_in
    from memory_server.proposals import operations as proposals
    from memory_server.proposals import tool
    from memory_server.reflection.operations import (
        contradictions,
        ingest,
        preferences,
        profile,
        scored_memories,
    )

    profiles = (profile, preferences, contradictions, scored_memories)
    return operations_in(proposals, tool, starting, managing, ingest, *profiles, probes)


@hookimpl
def memdock_routes() -> "list[BaseRoute]":
    from starlette.routing import Route

    from memory_server.http.probes import metrics_page

    return [Route("/api/v1/metrics", metrics_page)]


@hookimpl
def memdock_proposal_kinds() -> "dict[str, Accept]":
    from memory_server.proposals.remember import remember
    from memory_server.reflection.operations.contradictions import accept_pair

    return {"remember": remember, "pair": accept_pair}


@hookimpl
def memdock_settings() -> "list[type[Section]]":
    from memory_server.reflection.settings import ReflectionSettings

    return [ReflectionSettings]


@hookimpl
def memdock_services(host: "Host") -> "list[JobService]":
    from memory_server.jobs.service import JobService

    return [JobService(host)]


@hookimpl
def memdock_problems(host: "Host") -> dict[str, str]:
    from memory_server.jobs.service import problems

    return problems(host)
