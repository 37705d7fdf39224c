"""The operations of this package and of `governance`, in the order of their listing."""

from memory_server.governance import agents, keys, tenant
from memory_server.operation import operations_in
from memory_server.tools import doc, keystones, listing, manage, recall, serve, tune, write

OPERATIONS = operations_in(
    write, recall, manage, listing, doc, tune, keystones, serve, agents, keys, tenant
)
