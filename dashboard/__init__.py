"""The pages at `/`, which call the same operations as every other client."""
