"""Asks pip-audit about newly pinned dependencies.

It never sees the project's file, whose options and addresses could make pip fetch or build something. It gets a list
of `name==version` that we write, and is told to leave pip alone.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from signoff.checks.scanners.kinds import is_requirements
from signoff.checks.scanners.report import UNREAD, Issue, ToolError
from signoff.checks.scanners.toolbox import Toolbox

NAME = "pip-audit"

_OPTIONS = "--no-deps --disable-pip --vulnerability-service=osv --format=json --progress-spinner=off --timeout=10"
_VERSION = r"v?(?:\d+!)?\d+(?:\.\d+)*(?:[-_.]?(?:a|b|c|rc|alpha|beta|pre|post|rev|dev)[-_.]?\d*)*(?:\+[a-z0-9.]+)?"
_PIN = re.compile(rf"([a-z0-9](?:[\w.-]*[a-z0-9])?)\s*(?:\[[^\]]*\])?[\s(]*===?\s*({_VERSION})(?![^\s;),\\])", re.ASCII)
_NETWORK = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")

Vulnerability = dict[str, Any]


@dataclass(frozen=True)
class Requirement:
    name: str
    """The whole line, if it pins no version."""
    version: str
    path: str = field(compare=False)
    line: int = field(compare=False)


async def audit(toolbox: Toolbox, before: Mapping[str, bytes], after: Mapping[str, bytes]) -> list[Issue]:
    old = set(_requirements(before))
    new = [requirement for requirement in _requirements(after) if requirement not in old]
    pinned = [requirement for requirement in new if requirement.version]
    names = {pin.name for pin in pinned}
    replaced = [pin for pin in old if pin.version and pin.name in names]
    flaws = await _flaws(toolbox, [*pinned, *replaced])
    issues = [
        _issue(loose, UNREAD, "no exact version is pinned, so it is not audited") for loose in new if not loose.version
    ]
    for pin in pinned:
        # An upgrade that leaves a flaw in place has not brought it in.
        known = {name for was in replaced if was.name == pin.name for flaw in flaws[was] for name in _ids(flaw)}
        if fresh := [flaw for flaw in flaws[pin] if known.isdisjoint(_ids(flaw))]:
            issues.append(_issue(pin, fresh[0]["id"], _described(pin, fresh), serious=True))
    return issues


def _requirements(files: Mapping[str, bytes]) -> Iterator[Requirement]:
    for path in filter(is_requirements, files):
        encoding = "utf-16" if files[path].startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        for number, words in _joined_lines(files[path].decode(encoding, errors="replace")):
            if pin := _PIN.match(words):
                yield Requirement(re.sub(r"[-_.]+", "-", pin[1]), pin[2], path, number)
            elif words and not words.startswith("-"):
                yield Requirement(words, "", path, number)


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines as pip reads them: without comments, and going on after a backslash."""
    start, words = 0, ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        start, words = start or number, words + re.sub(r"(^|\s)#.*", "", line)
        if words.endswith("\\"):
            words = words[:-1]
        else:
            yield start, words.strip().lower()
            start, words = 0, ""


async def _flaws(toolbox: Toolbox, pins: list[Requirement]) -> dict[Requirement, list[Vulnerability]]:
    """Each pin's vulnerabilities. It asks in rounds, since pip-audit takes one version of a package at a time."""
    flaws: dict[Requirement, list[Vulnerability]] = {}
    while batch := {pin.name: pin for pin in pins if pin not in flaws}:
        answers = await _ask(toolbox, batch.values())
        flaws |= {pin: answers[name]["vulns"] for name, pin in batch.items()}
    return flaws


async def _ask(toolbox: Toolbox, pins: Iterable[Requirement]) -> dict[str, Any]:
    folder = toolbox.folder / "audit"
    folder.mkdir(exist_ok=True)
    (folder / "pins.txt").write_text("".join(f"{pin.name}=={pin.version}\n" for pin in pins))
    service = [f"--osv-url={url}"] if (url := os.environ.get("SIGNOFF_OSV_URL")) else []
    # A proxy's address with a password in it is a secret.
    env = {name: value for name, value in os.environ.items() if name.upper() in _NETWORK and "@" not in value}
    output = await toolbox.run(NAME, *_OPTIONS.split(), *service, "--requirement=pins.txt", at=folder, env=env)
    if not output.out.strip() and re.search(
        r"ConnectionError|Could not connect|Timeout|ProxyError|SSLError", output.err
    ):
        raise ToolError("the vulnerability service cannot be reached")
    if not output.out.strip() and "ServiceError" in output.err:
        raise ToolError("the vulnerability service answered with an error")
    return {found["name"]: found for found in json.loads(output.expect(0, 1).out)["dependencies"]}


def _ids(flaw: Vulnerability) -> list[str]:
    return [flaw["id"], *flaw.get("aliases", ())]


def _described(pin: Requirement, flaws: list[Vulnerability]) -> str:
    """One message for all of a pin's vulnerabilities, since one upgrade answers them all."""
    named = []
    for flaw in flaws:
        remedy = f"fixed in {flaw['fix_versions'][-1]}" if flaw["fix_versions"] else "no fix"
        named.append(f"{flaw['id']} ({remedy})")
    more = f" and {len(named) - 5} more" if len(named) > 5 else ""
    return f"{pin.name} {pin.version} is known to be vulnerable: {', '.join(named[:5])}{more}"


def _issue(requirement: Requirement, rule: str, message: str, *, serious: bool = False) -> Issue:
    return Issue(NAME, rule, requirement.path, requirement.line, message, serious)
