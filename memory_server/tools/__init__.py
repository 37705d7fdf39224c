"""The tools that agents call, each an operation that MCP, REST and plugins serve alike."""
