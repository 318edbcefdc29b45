"""The [visual] table of signoff.toml."""

import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from signoff.config.tables import plain_name
from signoff.core.errors import InputError
from signoff.core.limits import Seconds
from signoff.core.record import Record

PORT = "{port}"
"""In the server's command and in the address, it stands for a free port."""


def _percentage(value: object) -> float:
    """Read a percentage. A bare number is refused: 0.5 is half a percent to some, and half of the page to others."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?|\.\d+)\s*%|0(?:\.0+)?", str(value).strip())
    if not match or float(match[1] or 0) >= 100:
        raise ValueError('write a percentage below 100 with its sign, as in "0.5%"')
    return float(match[1] or 0)


def _viewport(value: object) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d{1,3})\s*[xX×]\s*([1-9]\d{1,3})", str(value).strip())
    if not match:
        raise ValueError('a viewport is a width and a height from 10 to 9999, as in "1280x800"')
    return int(match[1]), int(match[2])


def _address(url: str) -> str:
    parts = urlsplit(url.replace(PORT, "1"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"[\0- ]", url):
        raise ValueError("an address starts with http:// or https:// and has no spaces, as in http://localhost:3000")
    return url


def _path(path: str) -> str:
    if re.match(r"\w+://|//", path) or not path.isprintable():
        raise ValueError("a route is a path below the app's address, as in /about")
    return "/" + path.removeprefix("/")


def _name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,79}", name, re.ASCII):
        raise ValueError("a name becomes a file's, so it has up to 80 of A-Z, a-z, 0-9, _, - and ., and no dot first")
    return name


_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Selectors = Annotated[tuple[Text, ...], _OneOrMore]
Viewport = Annotated[tuple[int, int], BeforeValidator(_viewport)]


class _Table(Record):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> object:
        if not isinstance(table, dict):
            raise ValueError("it must be a table")
        values = {plain_name(name): value for name, value in table.items()}
        if unknown := [name for name in values if name not in cls.model_fields]:
            near = get_close_matches(unknown[0], cls.model_fields, n=1) or list(cls.model_fields)
            raise ValueError(f"{unknown[0]} is not a setting here; try {', '.join(near)}")
        return values


class Step(_Table):
    """One interaction. All but `press` take a selector."""

    model_config = ConfigDict(str_strip_whitespace=False)

    click: Text | None = None
    hover: Text | None = None
    fill: Text | None = None
    select: Text | None = None
    scroll_to: Text | None = None
    wait_for: Text | None = None
    press: Text | None = None
    text: str | None = None

    @model_validator(mode="after")
    def _is_one_action(self) -> Self:
        if len(self.model_fields_set - {"text"}) != 1:
            raise ValueError('a step is one action, as in { click = "#menu" }')
        if (self.text is None) == bool(self.fill or self.select):
            raise ValueError('fill and select need a text, and nothing else takes one: { fill = "#q", text = "tea" }')
        return self


class Look(_Table):
    """What the table sets for all routes, and a route for itself."""

    viewports: Annotated[tuple[Viewport, ...], Field(min_length=1), _OneOrMore] = ((1280, 800), (768, 1024), (375, 667))
    threshold: Annotated[float, BeforeValidator(_percentage)] = 1
    tolerance: Annotated[int, Field(ge=0, le=254, strict=True)] = 8
    mask: Selectors = ()
    full_page: bool = True
    color_scheme: Literal["light", "dark"] = "light"
    timeout: Seconds = 30


class Route(Look):
    path: Annotated[Text, AfterValidator(_path)]
    name: Annotated[str, AfterValidator(_name)] | None = None
    steps: Annotated[tuple[Step, ...], _OneOrMore] = ()
    status: Annotated[int, Field(ge=400, le=599)] | None = None


class Visual(Look):
    url: Annotated[str, AfterValidator(_address)] | None = None
    server: Text | None = None
    server_timeout: Seconds = 60
    routes: Annotated[
        tuple[Annotated[Route, BeforeValidator(lambda item: {"path": item} if isinstance(item, str) else item)], ...],
        _OneOrMore,
    ] = ()


def checked(table: Any, origin: str) -> Visual:
    """Validate the table.

    `origin` goes before the name of a wrong value. The value is not shown, as it may be a password.
    """
    try:
        return Visual.model_validate(table)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        where = f"--{place[1:].partition('[')[0].removesuffix('s')}" if origin == "--" else origin + place
        raise InputError(f"{where}: {problem['msg'].removeprefix('Value error, ')}.") from None
