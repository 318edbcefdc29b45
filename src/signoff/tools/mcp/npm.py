"""npm packages, from the registry's full metadata. The abbreviated form has no dates and no links."""

import json
import re
from typing import Any

from anyio import to_thread

from signoff.core.errors import InputError
from signoff.core.text import one_line
from signoff.tools.mcp.cache import cached
from signoff.tools.mcp.fetch import parsing_reply
from signoff.tools.mcp.indexes import PackageIndex, npm_index
from signoff.tools.mcp.package import LONGEST_README, Package, PackageRelease, useful_links, withdrawal

_NAME = re.compile(r"(?:@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*", re.ASCII)


async def look_up(name: str) -> Package:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} is not an npm package's name. Give it as name or @scope/name, with no version.")
    index = await to_thread.run_sync(npm_index, name, abandon_on_cancel=True)
    return await cached(Package, f"npm {index.url} {name}", lambda: _fetch(index, name))


async def _fetch(index: PackageIndex, name: str) -> Package:
    reply = await index.package_page(name, name.replace("/", "%2f"))
    with parsing_reply(reply):
        record = json.loads(reply.body)
        if "unpublished" in record.get("time", {}) and not record.get("versions"):
            raise InputError(f"{name} was unpublished from {index.url.host}.")
        latest = record["dist-tags"]["latest"]
        about = record | record["versions"][latest]
        releases = [_release(record, version) for version in record["versions"]]
        node = _part(about.get("engines"), "node")
        return Package(
            name=name,
            index=index.url.host,
            latest=_release(record, latest),
            releases=tuple(sorted(releases, key=lambda release: release.date)[::-1]),
            summary=one_line(str(about.get("description") or ""), 300),
            needs=one_line(f"Node.js {node}") if node else "",
            links=useful_links({"home": about.get("homepage"), "source": _part(about.get("repository"), "url")}),
            readme=str(about.get("readme") or "")[:LONGEST_README],
        )


def _release(record: dict[str, Any], version: str) -> PackageRelease:
    reason = record["versions"][version].get("deprecated")
    date = record.get("time", {}).get(version, "")[:10]
    return PackageRelease(version=version, date=date, withdrawn=withdrawal("deprecated", reason) if reason else "")


def _part(field: object, key: str) -> object:
    """Read one part of a package's field. Publishers write these fields as an object or as plain text."""
    return field.get(key) if isinstance(field, dict) else field
