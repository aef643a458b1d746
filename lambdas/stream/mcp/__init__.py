"""An agent as a stateless MCP server: `ask` starts a turn, and `check` goes on waiting for one."""
