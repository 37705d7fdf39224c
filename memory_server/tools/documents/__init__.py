"""The tool `doc`: JSON documents and shared skills."""
