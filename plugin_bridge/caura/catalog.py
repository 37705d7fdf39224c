"""Caura's routes, in the order in which they are matched."""

from memory_server.operation import operations_in
from plugin_bridge.caura import documents, memories, status

OPERATIONS = operations_in(memories, documents, status)
