"""What coding agents call: hooks and the MCP server, and their installation."""
