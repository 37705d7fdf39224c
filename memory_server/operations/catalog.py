"""Every operation of the host, in the order of their listing."""

from memory_server.operation import operations_in
from memory_server.operations import health, proposals, retrieve, store
from memory_server.operations.admin import agents, keys, tenant, tool as admin
from memory_server.operations.browsing import audit_log, graphs, memories, repeats, stores
from memory_server.operations.coding import context, turns
from memory_server.operations.documents import tool as doc
from memory_server.operations.entities import browsing, upserts
from memory_server.operations.jobs import managing, starting
from memory_server.operations.keystones import editing, tools as keystones
from memory_server.operations.learning import evolve, insights
from memory_server.operations.memories import listing, manage, purge, rest, write
from memory_server.operations.profile import changing, reading, tool as profile_tool
from memory_server.operations.recall import tool as recall, tune
from memory_server.operations.reflection import contradictions, ingest, profile, scored_memories
from memory_server.operations.tools import routes, view

OPERATIONS = operations_in(
    *(proposals, starting, managing),
    *(ingest, profile, contradictions, scored_memories),
    *(view, store, retrieve, rest, purge, health),
    *(write, recall, manage, listing, doc, tune, keystones, browsing, upserts, insights, evolve),
    *(context, turns),
    *(reading, changing, profile_tool),
    *(memories, graphs, repeats, stores, audit_log),
    *(routes, admin, agents, keys, editing, tenant),
)
