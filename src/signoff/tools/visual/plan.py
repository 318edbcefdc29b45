"""Turns the settings and the flags into the screenshots to take."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signoff.config.layers import WORKSPACE_FILE, read_toml
from signoff.core.errors import InputError
from signoff.core.text import digest
from signoff.tools.visual.settings import PORT, Look, Route, Visual, checked

_PLAIN_PATH = re.compile(r"(?:/[a-z0-9][a-z0-9-]*)+")
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Shot:
    route: Route
    width: int
    height: int

    @property
    def name(self) -> str:
        return f"{self.route.name}@{self.width}x{self.height}"


@dataclass(frozen=True)
class Plan:
    root: Path
    url: str
    server: str | None
    server_timeout: float
    shots: tuple[Shot, ...]


def make_plan(root: Path, flags: Mapping[str, Any]) -> Plan:
    """Work out which screenshots to take. `flags` have the names of the table's keys."""
    file = root / WORKSPACE_FILE
    if not root.is_dir():
        raise InputError(f"The workspace {root} is not a folder.")
    if file.is_symlink():  # the exam would guard the link, and not the file behind it
        raise InputError(f"{file} is a link. Make it a file.")
    table = checked(read_toml(file).get("visual", {}), f"{file}: visual")
    given = checked({name: value for name, value in flags.items() if value not in (None, [])}, "--")
    routes = [_completed(route, table, given) for route in _chosen(table, given)]
    if not routes:
        raise InputError(f"There is no route. Name one, as in --route /, or list routes under [visual] in {file}.")
    # Also among those that were not chosen, whose baselines would be overwritten.
    _refuse_twins([*table.routes, *(route for route in _chosen(table, given) if route not in table.routes)])
    shots = (Shot(route, *viewport) for route in routes for viewport in dict.fromkeys(route.viewports))
    return Plan(root, *_app(table, given), table.server_timeout, tuple(shots))


def _app(table: Visual, given: Visual) -> tuple[str, str | None]:
    """How to reach the app. With --url alone, the app is already running there."""
    server = given.server or (None if given.url else table.server)
    url = given.url or table.url or None
    if not url and PORT in (server or ""):
        url = f"http://127.0.0.1:{PORT}"
    if not url:
        raise InputError(f"The app has no address. Give --url, or set url under [visual], or a server with {PORT}.")
    if PORT in url and not server:
        raise InputError(f"{PORT} in the address needs a server that Signoff starts.")
    if server and PORT in server and PORT not in url:
        raise InputError(f"The server's command has {PORT}, so the address needs it too.")
    return url, server


def _chosen(table: Visual, given: Visual) -> list[Route]:
    """The routes to visit.

    --route picks the table's routes by name or by path. Any other path is a route of its own.
    """
    chosen: list[Route] = []
    for wanted in given.routes:
        known = [route for route in table.routes if wanted.path in (route.path, f"/{route.name or ''}".rstrip("/"))]
        chosen += [route for route in known or [wanted] if route not in chosen]
    return chosen or list(table.routes)


def _completed(route: Route, table: Visual, given: Visual) -> Route:
    """Fill in a route's settings. A flag is stronger than a route, and a route than the table. Masks add up."""
    values = {
        name: getattr(layer, name)
        for layer in (table, route, given)
        for name in layer.model_fields_set & Look.model_fields.keys()
    }
    return route.model_copy(
        update=values | {"mask": table.mask + route.mask, "name": route.name or name_for(route.path)}
    )


def name_for(path: str) -> str:
    """The file name for a path.

    No two paths get one name, even in separate commands, or where the filesystem ignores case.
    """
    if path == "/":
        return "index"
    if _PLAIN_PATH.fullmatch(path) and path != "/index" and len(path) <= _LONGEST_NAME:
        return path[1:].replace("/", "_")
    words = "-".join(re.findall(r"[a-z0-9]+", path.partition("?")[0].lower()))
    return f"{words[:_LONGEST_NAME] or 'index'}.{digest(path)[:8]}"


def _refuse_twins(routes: list[Route]) -> None:
    seen: dict[str, Route] = {}
    for route in routes:
        name = route.name or name_for(route.path)
        if (first := seen.setdefault(name.lower(), route)) is not route:
            raise InputError(
                f"The routes {first.path} and {route.path} are both called {name}, and would share "
                "their baselines. Give each a name of its own."
            )
