"""The operations of this package and of `governance`, in the order of their listing."""

from memory_server.governance import agents, keys, tenant
from memory_server.governance import tool as admin
from memory_server.operation import operations_in
from memory_server.tools import keystones, listing, routes
from memory_server.tools.documents import tool as doc
from memory_server.tools.entities import browsing, upserts
from memory_server.tools.learning import evolve, insights
from memory_server.tools.manage import tool as manage
from memory_server.tools.recall import tool as recall
from memory_server.tools.recall import tune
from memory_server.tools.write import tool as write

OPERATIONS = operations_in(
    *(write, recall, manage, listing, doc, tune, keystones, browsing, upserts, insights, evolve),
    *(routes, admin, agents, keys, tenant),
)
