"""`signoff mcp`: research tools for an agent. They only read."""
