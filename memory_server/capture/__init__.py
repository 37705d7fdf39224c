"""What happens to a conversation, once, on its way into the ledger."""
