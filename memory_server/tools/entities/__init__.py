"""The tool `entity_get`, and the routes that read and declare entities."""
