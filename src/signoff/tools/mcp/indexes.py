"""Which index to ask, by the user's own settings for uv, pip and npm.

A project's settings are not read. These tools run without approval, and a cloned project must not be able to aim them,
with the user's tokens, at a host of its choice.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from base64 import b64encode
from collections.abc import Iterator
from configparser import ConfigParser, Error
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import httpx2 as httpx
from platformdirs import site_config_dir, user_config_path

from signoff.config.files import read_text
from signoff.core.errors import InputError, SignoffError
from signoff.tools.mcp import fetch


@dataclass(frozen=True)
class PackageIndex:
    url: httpx.URL = field(repr=False)
    authorization: str = field(repr=False)

    @classmethod
    def at(cls, address: str, setting: str, authorization: str = "") -> "PackageIndex":
        with suppress(httpx.InvalidURL):
            url = httpx.URL(address.strip().rstrip("/") + "/")
            if url.scheme in ("http", "https") and url.host:
                login = url.userinfo and "Basic " + b64encode(f"{url.username}:{url.password}".encode()).decode()
                return cls(url.copy_with(userinfo=b""), login or authorization)
        raise InputError(f"The index address in {setting} is not an HTTP or HTTPS address.")

    async def get(self, address: str, accept: str = "application/json") -> fetch.Reply:
        url = self.url.join(address)
        authorization = self.authorization if fetch.same_origin(url, self.url) else ""
        # npm's record of a package with thousands of releases runs to tens of megabytes.
        return await fetch.get(url, accept=accept, authorization=authorization, megabytes=64)

    async def package_page(self, name: str, address: str, accept: str = "application/json") -> fetch.Reply:
        reply = await self.get(address, accept)
        if reply.status == httpx.codes.NOT_FOUND:
            raise InputError(f"{self.url.host} has no package named {name}. Check the spelling and the ecosystem.")
        return reply.successful()


def python_index(default: str) -> PackageIndex:
    return next(
        (PackageIndex.at(url, where) for where, url in _python_settings() if url),
        PackageIndex.at(default, "pypi-simple"),
    )


def _python_settings() -> Iterator[tuple[str, str | None]]:
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        yield name, re.sub(r"^[\w.-]+=", "", os.environ.get(name, ""))  # uv allows NAME=URL
    for files, read in ((_uv_files(), _uv_index), (_pip_files(), _pip_index)):
        for file in filter(os.path.isfile, files):
            try:
                yield str(file), read(read_text(file))
            except (ValueError, Error, AttributeError, TypeError, KeyError):
                raise InputError(f"{file} cannot be read as settings, so the index to ask is unknown.") from None


def _config_folders(tool: str) -> list[Path]:
    """The folders that may hold an installer's settings.

    The user's come first. On macOS, both tools also use the folders that they use on Linux.
    """
    shared = site_config_dir(tool, appauthor=False, multipath=True).split(os.pathsep)
    like_linux = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", tool)
    return [user_config_path(tool, appauthor=False, roaming=True), like_linux, *map(Path, shared)]


def _uv_files() -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    return [folder / "uv.toml" for folder in (*_config_folders("uv"), Path("/etc/uv"))]


def _pip_files() -> list[Path]:
    name, old_folder = ("pip.ini", "pip") if sys.platform == "win32" else ("pip.conf", ".pip")
    user, like_linux, *shared = _config_folders("pip")
    files = [folder / name for folder in (user, like_linux, Path.home() / old_folder, Path("/etc"), *shared)]
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    return [] if chosen == os.devnull else [Path(chosen), *files]


def _uv_index(text: str) -> str | None:
    settings = tomllib.loads(text)
    defaults = [index["url"] for index in settings.get("index", []) if index.get("default")]
    chosen = [*defaults, settings.get("index-url"), settings.get("pip", {}).get("index-url")]
    return next((str(url) for url in chosen if url), None)


def _pip_index(text: str) -> str | None:
    settings = ConfigParser(interpolation=None, strict=False)
    settings.read_string(text)
    places = ((section, key) for section in ("install", "global") for key in ("index-url", "index_url"))
    return next((settings.get(*place) for place in places if settings.has_option(*place)), None)


def npm_index(package: str) -> PackageIndex:
    settings = _npm_settings()
    scoped = f"{package.partition('/')[0]}:registry"
    address = settings.get(scoped) or settings.get("registry") or _npms_own_registry()
    return PackageIndex.at(address, "npm's settings", _npm_authorization(settings, address))


def _npm_settings() -> dict[str, str]:
    prefix = "npm_config_"
    variables = {
        name[len(prefix) :] if "//" in name else name[len(prefix) :].lower(): value
        for name, value in os.environ.items()
        if name.lower().startswith(prefix) and value
    }
    file = variables.get("userconfig") or Path.home() / ".npmrc"
    text = read_text(Path(file)) if os.path.isfile(file) else ""
    expanded = re.sub(r"\$\{(\w+)\??\}", lambda name: os.environ.get(name[1], ""), text)
    pairs = (line.partition("=") for line in expanded.splitlines())
    return {key.strip(): value.strip().strip("\"'") for key, _, value in pairs} | variables


def _npm_authorization(settings: dict[str, str], address: str) -> str:
    """The Authorization header for a registry.

    npm files each login under an address without its scheme. The longest that fits is the one to use.
    """
    place = address.partition(":")[2].rstrip("/") + "/"
    for key in sorted(settings, key=len, reverse=True):
        start, _, kind = key.rpartition(":")
        if start.startswith("//") and place.startswith(start.rstrip("/") + "/") and kind in ("_authToken", "_auth"):
            scheme = "Bearer" if kind == "_authToken" else "Basic"
            return settings[key] and f"{scheme} {settings[key]}"
    return ""


@cache
def _npms_own_registry() -> str:
    if npm := shutil.which("npm"):
        command = [npm, "config", "get", "registry", "--global", "--no-update-notifier", "--logs-max=0"]
        with suppress(OSError, subprocess.SubprocessError):
            quiet = subprocess.DEVNULL
            return subprocess.check_output(command, stdin=quiet, stderr=quiet, text=True, timeout=10).strip()
    raise SignoffError("No npm registry is set, and npm could not be asked for its own. Set npm_config_registry.")
