"""Version ranges, each read by the rules of the tool that it was written for."""

import re
from contextlib import suppress

import nodesemver
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from poetry.core.constraints import version as poetry

from signoff.tools.mcp.dependencies.entry import DependencyLine

_FAR_FUTURE = "999999.0.0"


def allows(declared: DependencyLine, version: str) -> bool | None:
    """Whether the range allows the version. None if it is no range, such as a tag or a URL."""
    wanted = "" if declared.version == "*" else declared.version
    with suppress(ValueError, TypeError):
        if declared.dialect == "pep440":
            return SpecifierSet(wanted).contains(Version(version), prereleases=True)
        if declared.dialect == "poetry":
            return poetry.parse_constraint(wanted or "*").allows(poetry.Version.parse(version))
        return bool(nodesemver.make_range(wanted or "*", loose=False).test(version))
    return None


def is_range(declared: DependencyLine) -> bool:
    return allows(declared, _FAR_FUTURE) is not None


def is_open_ended(declared: DependencyLine) -> bool:
    return bool(allows(declared, _FAR_FUTURE))


def only_version(declared: DependencyLine) -> str:
    """The version, if just one is allowed. To npm, a bare 1.2 means 1.2.x."""
    exact = r"=?v?(\d+\.\d+\.\d+[\w.+-]*)" if declared.dialect == "npm" else r"(?:===?)?\s*(\d[\w.+!-]*)"
    return pin[1] if (pin := re.fullmatch(exact, declared.version)) else ""


def is_same(one: str, other: str) -> bool:
    with suppress(ValueError):
        return Version(one) == Version(other)
    return one == other


def series(version: str) -> tuple[int, int]:
    """The version's series.

    Versions of one series are meant to be compatible. Before 1.0, each minor version is a series.
    """
    major, minor, *_ = *map(int, re.findall(r"\d{1,18}", version)), 0, 0
    return major, 0 if major else minor
