"""The manifests and lock files of JavaScript projects."""

import re
from collections.abc import Iterator
from typing import Any

from signoff.tools.mcp.dependencies.entry import ELSEWHERE, DependencyLine, Item, Unreadable
from signoff.tools.mcp.dependencies.located import from_json

_GROUPS = {"dependencies": "", "devDependencies": "dev", "peerDependencies": "peer", "optionalDependencies": "optional"}
_NAME = r"(?:@[\w.~-]+/)?[\w.~-]+"
_ALIAS = re.compile(rf"npm:({_NAME})(?:@(.*))?")
_YARN_HEADING = re.compile(rf'"?(?:{_NAME}@npm:(?={_NAME}@))?({_NAME})@(?!workspace:|link:|portal:|patch:).*:')
_YARN_VERSION = re.compile(r'  version:? "?([\w.+-]+)"?')
# /name/1.0.0_peer up to version 5 of the format, /name@1.0.0(peer) in 6, and name@1.0.0 since.
_PNPM_PACKAGE = re.compile(rf"""  ['"]?/?({_NAME})[@/](\d+\.\d+\.\d+[A-Za-z\d.+-]*).*:(?: \{{\}})?""")


def package_json(text: str) -> Iterator[Item]:
    data = from_json(text)
    for key, group in _GROUPS.items():
        for given, wanted in (data.get(key) or {}).items():
            name, version = _unaliased(given, wanted)
            if re.search(r"[:/]", version):
                version = "from a pnpm catalog" if version.startswith("catalog:") else ELSEWHERE
            yield DependencyLine(name, version, wanted.line, "npm", group=group)


def _unaliased(name: str, version: str) -> tuple[str, str]:
    return (alias[1], alias[2] or "") if (alias := _ALIAS.fullmatch(version)) else (name, version)


def package_lock(text: str) -> Iterator[Item]:
    data = from_json(text)
    if "packages" not in data:
        yield from _first_format(data)
    for path, package in data.get("packages", {}).items():
        if "node_modules/" in path:
            yield from _locked(package.get("name") or path.rpartition("node_modules/")[2], package)


def _first_format(parent: dict[str, Any]) -> Iterator[DependencyLine]:
    for name, package in parent.get("dependencies", {}).items():
        yield from _locked(name, package)
        yield from _first_format(package)


def _locked(given: str, package: dict[str, Any]) -> Iterator[DependencyLine]:
    name, version = _unaliased(given, package.get("version", ""))
    if re.fullmatch(r"\d[\w.+-]*", version):
        yield DependencyLine(name, version, package["version"].line, "npm", is_locked=True)


def yarn_lock(text: str) -> Iterator[Item]:
    """Read yarn.lock.

    Yarn 1 has a format of its own and later ones write YAML, but the lines that matter here are alike.
    """
    name = ""
    for number, line in enumerate(text.split("\n"), 1):
        if line[:1] not in ("", " ", "#"):
            name = heading[1] if (heading := _YARN_HEADING.fullmatch(line.rstrip())) else ""
            if not line.rstrip().endswith(":"):
                yield Unreadable(number)
        elif name and (version := _YARN_VERSION.fullmatch(line.rstrip())):
            yield DependencyLine(name, version[1], number, "npm", is_locked=True)


def pnpm_lock(text: str) -> Iterator[Item]:
    section = ""
    for number, line in enumerate(text.split("\n"), 1):
        if line[:1] not in ("", " ", "#", "-"):
            section, colon, _ = line.partition(":")
            if not colon:
                yield Unreadable(number)
        elif section == "packages" and (package := _PNPM_PACKAGE.fullmatch(line.rstrip())):
            yield DependencyLine(package[1], package[2], number, "npm", is_locked=True)
