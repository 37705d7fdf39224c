"""The Memdock host: ledger, access rules, search index, store feed, HTTP and CLI."""
