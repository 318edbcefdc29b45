"""A scratch machine and a mock index, for the tests of the research tools."""

import os
import socket
from pathlib import Path

import pytest
from research_mocks import (
    community,
    npm_package,
    plain_python_project,
    python_project,
    serving,
)

from signoff.tools.mcp import examples

PASSWORD = "made-up-password-93"
NAMES = {
    **{name: ["127.0.0.1"] for name in ("127.0.0.1", "docs.example", "other.example")},
    "inside.example": ["127.0.0.2"],
    "both.example": ["127.0.0.1", "127.0.0.2"],
}


def write(files, save=str.encode):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(save(text))


@pytest.fixture(name="resolved", autouse=True)
def resolved_fixture(tmp_path, monkeypatch):
    """A scratch machine. Yields the names that were looked up."""
    for name in list(os.environ):
        if name.upper().startswith(("UV_", "PIP_", "NPM_", "XDG_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    asked = []

    def resolve(host, port, *_, **__):
        asked.append(name := host.decode() if isinstance(host, bytes) else host)
        if name not in NAMES:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port)) for address in NAMES[name]]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


@pytest.fixture(name="index")
def index_fixture(monkeypatch):
    with serving() as mock:
        mock.routes |= python_project("https://docs.example/") | plain_python_project() | npm_package() | community()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://me:{PASSWORD}@127.0.0.1:{mock.port}/simple")
        monkeypatch.setenv("npm_config_registry", f"{mock.url}/npm")
        monkeypatch.setattr(examples, "STACK_EXCHANGE", f"{mock.url}/2.3")
        monkeypatch.setattr(examples, "REAL_PYTHON", f"{mock.url}/search/api/v1/")
        monkeypatch.setattr(examples, "_quiet_until", {})
        yield mock
