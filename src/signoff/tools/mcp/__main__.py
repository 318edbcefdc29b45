"""Starts the research server that a run offers to its agent."""

from signoff.config import collector

if __name__ == "__main__":
    collector.relax()
    from signoff.tools.mcp.server import serve

    serve()
