"""Turns a policy into a profile for Seatbelt, the sandbox of macOS.

Seatbelt mounts nothing. It allows or refuses each access by the file's real path, and the last rule that matches wins.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from signoff.workspace.sandbox.policy import Policy

Access = Literal["write", "read", "none"]

# `open`, AppleScript and launchd would start a program outside the sandbox, and `defaults` would write there.
# The environments of other processes hold the secrets that we withhold.
_BASE = """\
(version 1)
(allow default)
(deny lsopen)
(deny appleevent-send)
(deny job-creation)
(deny user-preference-write)
(deny signal)
(allow signal (target same-sandbox))
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow process-info-listpids)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|stdout|stderr|tty|ptmx|dtracehelper|ttys[0-9]+|fd/[0-9]+)$"))"""
# Only the content is hidden. To resolve a path, a program must be able to look at each folder above it.
_RULES: dict[Access, tuple[str, ...]] = {
    "write": ("allow file-read-data file-write*",),
    "read": ("allow file-read-data", "deny file-write*"),
    "none": ("deny file-read-data file-write*",),
}


@dataclass(frozen=True)
class SeatbeltProfile:
    text: str
    """It names each path by a parameter, so that no path is read as a rule."""
    parameters: dict[str, Path]


def profile_of(policy: Policy, home: Path, shared: Iterable[Path]) -> SeatbeltProfile:
    """`shared` are folders that every process may write, unless the policy or `home` says otherwise."""
    accesses = _accesses(policy, home, shared)
    names: dict[Path, str] = {}

    def named(path: Path) -> str:
        return f'(param "{names.setdefault(path, f"PATH_{len(names)}")}")'

    rules = [_BASE]
    if policy.offline:  # the loopback is the machine's own, so it is closed too
        rules.append("(deny network*)")
    for path in sorted(accesses, key=lambda path: len(path.parts)):
        access = accesses[path]
        below = f"(subpath {named(path)})"
        itself = "" if os.path.exists(path) else f" (literal {named(path)})"  # or it could be created
        rules += [f"({rule} {below}{itself})" for rule in _RULES[access]]
        if access == "none":
            rules.append(f"(deny network-outbound (remote unix-socket {below}))")
        elif access == "write" and not policy.offline:
            rules.append(f"(allow network-outbound (remote unix-socket {below}))")
    rules += [f"(allow file-read-data (literal {named(folder)}))" for folder in _folders_on_the_way(accesses)]
    rules += [f"(deny file-write-unlink (literal {named(folder)}))" for folder in _fixed_folders(accesses)]
    return SeatbeltProfile("\n".join(rules), {name: path for path, name in names.items()})


def _accesses(policy: Policy, home: Path, shared: Iterable[Path]) -> dict[Path, Access]:
    """By real path, so /tmp is /private/tmp. For one path the last line here wins, and otherwise the deeper path."""
    accesses: dict[Path, Access] = {folder.resolve(): "write" for folder in shared}
    accesses[home.resolve()] = "read"
    for path in _real(filter(os.path.exists, (policy.temp, *policy.writable)), policy):
        accesses[path] = "write"
    accesses[policy.workspace.resolve()] = "read" if policy.frozen else "write"
    for path in _real((*policy.read_only, *policy.cleaned.values()), policy):
        accesses[path] = "read"
    for file in _real(policy.stand_ins, policy):  # nothing can stand in for one, so it may be created
        if os.path.isdir(file.parent) and not os.path.lexists(file):
            accesses[file] = "write"
    for path in (*policy.hidden, *policy.cleaned):
        accesses[path.resolve()] = "none"
    return accesses


def _real(paths: Iterable[Path], policy: Policy) -> Iterator[Path]:
    """A link that the agent may have planted stands only for itself."""
    for path in paths:
        if not policy.may_be_planted(path):
            yield path.resolve()
        elif not policy.may_be_planted(path.parent):
            yield path.parent.resolve() / path.name


def _access_to(path: Path, accesses: dict[Path, Access]) -> Access:
    return next((accesses[place] for place in (path, *path.parents) if place in accesses), "read")


def _folders_on_the_way(accesses: dict[Path, Access]) -> list[Path]:
    """Hidden folders above what is shown. They can be listed, as programs look for settings in each one."""
    shown = [path for path, access in accesses.items() if access != "none" and os.path.exists(path)]
    above = {folder for path in shown for folder in path.parents}
    return sorted(folder for folder in above if _access_to(folder, accesses) == "none")


def _fixed_folders(accesses: dict[Path, Access]) -> list[Path]:
    """Folders that may not be moved or removed, since the rules for them and for what they hold go by the path."""
    folders = {folder for path in accesses for folder in (path, *path.parents) if os.path.isdir(folder)}
    return sorted(folder for folder in folders if _access_to(folder, accesses) == "write")
