"""Shared memories as Markdown files in a Git repository. See docs/mirror.md."""
