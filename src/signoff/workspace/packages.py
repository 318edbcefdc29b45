"""Tells what an installer has put into a folder of packages from what was edited there by hand."""

import base64
import csv
import hashlib
import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import PathDistribution
from pathlib import Path

from signoff.config.files import peek

_DECLARES = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|Pipfile|tox\.ini|noxfile\.py|Makefile|environment\.ya?ml"
    r"|[^/]*requirements[^/]*\.(?:txt|in)|requirements/[^/]*|package(?:-lock)?\.json|pnpm-lock\.yaml|[^/]*\.lock"
    r"|composer\.json|Gemfile|go\.(?:mod|sum))$"
)
_ALWAYS_THERE = "pip setuptools wheel"
_RUN_BY_PYTHON = re.compile(r"/(?:site-packages|bin|Scripts)/")
_MADE_WITH_A_VENV = re.compile(
    r"(?P<venv>.*?)/(?:(?:bin|Scripts)/(?:(?:de)?activate|python|pydoc)[^/]*|lib.*/site-packages/_virtualenv\.\w+)",
    re.IGNORECASE,
)
_WRITTEN_LAST = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_NODE_PACKAGE = re.compile(r".*node_modules/((?:@[^/]+/)?[^/.][^/]*)(?=/)")
_NODE_CACHE = re.compile(r"node_modules/\.(?!bin/|pnpm/[^/]+/)")
_UNPACKING_NS = 60 * 10**9


@dataclass
class InstalledPackage:
    name: str
    version: str
    folder: str
    """The ignored folder that it was installed into."""
    needs: list[str]
    files: set[str] = field(default_factory=set)
    """Those that are as the installer left them."""
    place: str = ""
    """For a Node package, its own folder."""


def declares_dependencies(path: str) -> bool:
    return bool(_DECLARES.search(path))


def installed_in(folder: str, fresh: Mapping[str, Path], *, by_bun: bool) -> list[InstalledPackage]:
    """The packages among `fresh`, which maps the names of newly written files to where they are."""
    return [*_python_packages(folder, fresh), *_node_packages(folder, fresh, by_bun=by_bun)]


def node_version(package: Path) -> str | None:
    try:
        return str(json.loads(peek(package / "package.json"))["version"])
    except (ValueError, LookupError, TypeError):
        return None


def declared(packages: Iterable[InstalledPackage], declarations: str) -> list[InstalledPackage]:
    """Those that the text names, and all that they need in turn."""
    waiting = list(packages)
    found = []
    names = {_normal(word) for word in re.findall(r"[@\w][\w./-]*", f"{declarations} {_ALWAYS_THERE}")}
    names |= {name.rpartition("/")[2] for name in names}
    while more := [package for package in waiting if _normal(package.name) in names]:
        waiting = [package for package in waiting if _normal(package.name) not in names]
        names |= {_normal(name) for package in more for name in package.needs}
        found += more
    return found


def is_code_of_a_package(name: str, fresh: Mapping[str, Path]) -> bool:
    """Whether a change to this file in a Python or Node folder of packages can change what runs."""
    if "node_modules/" in name:
        is_installers_link = fresh[name].is_symlink() and _written_at(fresh[name]) <= _end_of_install(fresh)
        return not _NODE_CACHE.search(name) and not is_installers_link
    if scaffolding := _MADE_WITH_A_VENV.fullmatch(name):
        return f"{scaffolding['venv']}/pyvenv.cfg" not in fresh
    return bool(_RUN_BY_PYTHON.search(name))


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.rstrip(".")).lower()


def _written_at(file: Path) -> int:
    return file.lstat().st_ctime_ns


def _python_packages(folder: str, fresh: Mapping[str, Path]) -> Iterator[InstalledPackage]:
    """An installer lists a package's files in RECORD, and writes that last."""
    for name, record in fresh.items():
        info = name.removesuffix("/RECORD")
        if not name.endswith(".dist-info/RECORD") or f"{info}/METADATA" not in fresh:
            continue
        distribution = PathDistribution(record.parent)
        needs = [match[0] for line in distribution.requires or () if (match := re.match(r"[\w.-]+", line))]
        stem, _, version = posixpath.basename(info).removesuffix(".dist-info").partition("-")
        package = InstalledPackage(
            stem, version, folder, needs, {path for path in fresh if path.startswith(f"{info}/")}
        )
        for row in filter(None, csv.reader(peek(record).splitlines())):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(info), row[0]))
            if path in fresh and _is_as_installed(fresh[path], "".join(row[1:2]), _written_at(record)):
                package.files.add(path)
        yield package


def _is_as_installed(file: Path, recorded_hash: str, installed_at: int) -> bool:
    if _written_at(file) < installed_at:
        return True
    if not recorded_hash.startswith("sha256="):
        return _written_at(file) == installed_at
    digest = hashlib.sha256(file.read_bytes()).digest() if file.is_file() else b""
    return recorded_hash == "sha256=" + base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _node_packages(folder: str, fresh: Mapping[str, Path], *, by_bun: bool) -> Iterator[InstalledPackage]:
    """A package was installed if its package.json is new too. The installer then writes a file of its own, last."""
    by_folder: dict[tuple[str, str], list[str]] = {}
    for name in fresh:
        if match := _NODE_PACKAGE.match(name):
            by_folder.setdefault((match[0], match[1]), []).append(name)
    end = _end_of_install(fresh) if by_folder else 0
    for (place, name), files in by_folder.items():
        if not (file := fresh.get(f"{place}/package.json")):
            continue
        try:
            about = json.loads(peek(file))
            needs = [need for kind in ("d", "optionalD", "peerD") for need in about.get(f"{kind}ependencies") or ()]
        except (ValueError, AttributeError, TypeError):
            continue
        last = _written_at(file) + _UNPACKING_NS if by_bun and not end else end  # bun writes no such file
        untouched = {path for path in files if _written_at(fresh[path]) <= last}
        yield InstalledPackage(name, str(about.get("version", "")), folder, needs, untouched, place)


def _end_of_install(fresh: Mapping[str, Path]) -> int:
    """0 if no installer has said that it has finished."""
    top = next(iter(fresh)).partition("node_modules/")[0]
    marks = (fresh.get(f"{top}node_modules/{name}") for name in _WRITTEN_LAST)
    return max((_written_at(mark) for mark in marks if mark), default=0)
