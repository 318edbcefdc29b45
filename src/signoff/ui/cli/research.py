"""`signoff mcp`: the research tools."""


def mcp() -> None:
    """Serve read-only research tools to an MCP client, on standard input and output."""
    from signoff.tools.mcp.server import serve

    serve()
