"""`memdock import`: readers of other programs' files, and one writer. See docs/importing.md."""
