"""Registers the host's own parts, through the same hooks as any plugin."""

from typing import TYPE_CHECKING

from memory_server.hooks import hookimpl

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from starlette.routing import Route

    from memory_server.host import Host
    from memory_server.operation import Operation
    from memory_server.settings import Section


@hookimpl
def memdock_operations() -> "list[Operation]":
    from memory_server.forgetting import purge
    from memory_server.mcp import view
    from memory_server.operation import operations_in
    from memory_server.operations import health, memories, replay, retrieve, store
    from memory_server.tools import catalog

    return (
        operations_in(view, store, retrieve, memories, purge, health, replay) + catalog.OPERATIONS
    )


@hookimpl
def memdock_routes(host: "Host") -> "list[Route]":
    from memory_server.mcp.endpoint import mcp_routes
    from memory_server.mcp.usage_skill import skill_routes

    return [*mcp_routes(host), *skill_routes(host.settings)]


@hookimpl
def memdock_settings() -> "list[type[Section]]":
    from memory_server.embedding import EmbeddingSettings
    from memory_server.knowledge.enrichment import KnowledgeSettings
    from memory_server.llm import LLMSettings
    from memory_server.mcp.settings import McpSettings
    from memory_server.settings import Settings

    return [Settings, EmbeddingSettings, McpSettings, LLMSettings, KnowledgeSettings]


@hookimpl
def memdock_services(host: "Host") -> "list[AbstractContextManager[object]]":
    from memory_server.forgetting.traces import PurgeFollower
    from memory_server.knowledge.background import passes

    return [*passes(host), *([PurgeFollower(host)] if host.database.shared else [])]


@hookimpl
def memdock_problems(host: "Host") -> dict[str, str]:
    from memory_server.poller import problems

    return dict(problems.get(host, {}))
