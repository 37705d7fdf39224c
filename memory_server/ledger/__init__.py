"""The ledger: the one durable record, and the change feed that everything else follows."""

from memory_server.ledger.database import Database
from memory_server.ledger.ledger import Ledger
from memory_server.ledger.transaction import Transaction

__all__ = ["Database", "Ledger", "Transaction"]
