"""Turns uv's receipt for a tool back into arguments, since `uv tool install` forgets what it is not told again."""

from pathlib import Path
from typing import Any

from signoff.core.errors import SignoffError
from signoff.tools.update.installation import NAME

Table = dict[str, Any]

# Each has a flag of the same name, in both `uv tool install` and `uv pip compile`.
_REPEATED = (
    "index-url", "extra-index-url", "find-links", "no-index", "index-strategy", "keyring-provider",
    "prerelease", "resolution", "exclude-newer", "link-mode",
)  # fmt: skip
_FROM_FILES = ("constraints", "overrides", "excludes", "build-constraint-dependencies")


def extras(tool: Table) -> list[str]:
    return list(tool["requirements"][0].get("extras", []))


def bin_folder(tool: Table) -> Path:
    return Path(tool["entrypoints"][0]["install-path"]).parent


def options(tool: Table) -> list[str]:
    recorded = dict(tool.get("options", {}))
    if span := recorded.get("exclude-newer-span"):  # the date beside it is only what the span meant on that day
        recorded["exclude-newer"] = span
    flags = [_index_flag(index) for index in recorded.get("index", []) if not index.get("explicit")]
    for name in _REPEATED:
        value = recorded.get(name)
        for each in value if isinstance(value, list) else [value]:
            if each is True:
                flags.append(f"--{name}")
            elif each:
                flags.append(f"--{name}={each}")
    return flags


def installed_alongside(tool: Table) -> list[str]:
    """What was installed along with Signoff. Rather than lose some of it, this refuses."""
    first, *others = tool["requirements"]
    if first["name"] != NAME:
        raise SignoffError(f"Signoff is part of the tool {first['name']}. Run: uv tool upgrade {first['name']}")
    lost = [name for name in _FROM_FILES if tool.get(name)]
    lost += [other["name"] for other in others if other.keys() - {"name", "extras", "specifier", "marker"}]
    if lost:
        raise SignoffError(
            f"An update would lose what Signoff was installed with: {', '.join(lost)}. "
            "Run your own `uv tool install` command again, with --reinstall and the release that you want."
        )
    exposed = {entry.get("from") for entry in tool["entrypoints"]}
    options = []
    for other in others:
        flag = "--with-executables-from" if other["name"] in exposed else "--with"
        options.append(f"{flag}={_requirement(other)}")
    return options


def _index_flag(index: Table) -> str:
    if index.get("format") == "flat":
        return f"--find-links={index['url']}"
    name = f"{index['name']}=" if index.get("name") else ""  # uv finds an index's credentials by its name
    flag = "--default-index" if index.get("default") else "--index"
    return f"{flag}={name}{index['url']}"


def _requirement(entry: Table) -> str:
    wanted = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    marker = f"; {entry['marker']}" if entry.get("marker") else ""
    return f"{entry['name']}{wanted}{entry.get('specifier', '')}{marker}"
