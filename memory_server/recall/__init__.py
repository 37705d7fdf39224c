"""The one recall path: ask the store, check its answer against the ledger, write the context."""
