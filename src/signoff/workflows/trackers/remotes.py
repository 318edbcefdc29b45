"""Finds a clone's repository on a tracker, from its git remotes."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from signoff.workspace.git import ask_repository

_SCP_FORM = re.compile(r"(?:[^@/]+@)?([\w.-]{2,}):(?!//)(.+)")  # one letter is a drive on Windows


@dataclass(frozen=True)
class GitRemote:
    name: str
    host: str
    site: str
    """The address of the server's pages. For an SSH remote it is a guess."""
    is_ssh: bool
    repository: str
    """OWNER/NAME"""

    def is_served_by(self, api_url: str) -> bool:
        api = urlsplit(api_url)
        if api.hostname not in (self.host, f"api.{self.host}"):
            return False
        return self.is_ssh or urlsplit(self.site).port == api.port


def remotes_of(root: Path) -> list[GitRemote]:
    """The remotes that are on a server, with `origin` first."""
    names = sorted(os.fsdecode(ask_repository(root, "remote")).split(), key=lambda name: name != "origin")
    urls = {name: os.fsdecode(ask_repository(root, "remote", "get-url", "--push", "--", name)) for name in names}
    return [remote for name, url in urls.items() if (remote := parse_remote(name, url.strip()))]


def parse_remote(name: str, url: str) -> GitRemote | None:
    """Read a remote's address, and leave out any login in it. Returns None if it names no repository on a server."""
    if short := _SCP_FORM.fullmatch(url):
        url = f"ssh://{short[1]}/{short[2]}"
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    folders = parts.path.strip("/").removesuffix(".git").split("/")
    if not parts.hostname or len(folders) < 2:
        return None
    host = "github.com" if parts.hostname == "ssh.github.com" else parts.hostname
    is_ssh = parts.scheme not in ("http", "https")
    site = f"https://{host}" if is_ssh else f"{parts.scheme}://{host}"
    if not is_ssh and port not in (None, 80, 443):
        site += f":{port}"
    return GitRemote(name, host, "/".join([site, *folders[:-2]]), is_ssh, "/".join(folders[-2:]))
