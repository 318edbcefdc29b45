"""The research server as a process of its own."""

import asyncio
import json
import os
import subprocess
import sys

from mcp import Client, StdioServerParameters
from research_fixtures import (
    index_fixture,  # noqa: F401
    resolved_fixture,  # noqa: F401
    write,
)
from rig import BIN


def test_the_command_serves_five_read_only_tools_over_stdio(index, capfd):
    write({"bill.py": 'raise SystemExit\ndef split(total):\n    """Loses no cent."""\n'})
    command = StdioServerParameters(command=str(BIN / "signoff"), args=["mcp"], env=dict(os.environ))

    async def session():
        async with Client(command) as client:
            found = await client.call_tool("search_docstrings", {"target": "split"})
            version = await client.call_tool(
                "search_package_version", {"package_name": "@shop/till", "ecosystem": "npm"}
            )
            return (await client.list_tools()).tools, found.content[0].text, version.content[0].text

    tools, found, version = asyncio.run(session())
    assert {tool.name: tool.input_schema.get("required") for tool in tools} == {
        "search_docstrings": ["target"],
        "search_package_version": ["package_name"],
        "analyze_dependency": None,
        "fetch_official_docs": ["package_name"],
        "search_package_examples": ["query"],
    }
    assert all(tool.annotations.read_only_hint for tool in tools)
    assert "(bill.py:2)\ndef split(total):\nLoses no cent." in found
    assert "Latest: 2.0.0" in version
    assert not capfd.readouterr().err


def test_the_module_starts_light_and_ends_with_its_input():
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    command = [sys.executable, "-I", "-X", "importtime", "-m", "signoff.tools.mcp"]
    done = subprocess.run(command, input=request + "\n", capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["result"]["serverInfo"]["name"] == "signoff"
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "signoff.tools.mcp.server" in imported
    assert not imported & {"signoff.ui.cli", "bs4", "pypi_simple", "poetry", "tree_sitter", "cachelib"}
