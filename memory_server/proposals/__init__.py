"""One review queue for whatever should not happen without a person's or an agent's word."""

from memory_server.proposals.queue import (
    Accept,
    Decision,
    Proposal,
    count_waiting,
    file_proposal,
    withdraw_proposal,
)

__all__ = ["Accept", "Decision", "Proposal", "count_waiting", "file_proposal", "withdraw_proposal"]
