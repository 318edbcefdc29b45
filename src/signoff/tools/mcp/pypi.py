"""Python packages. Versions come from the Simple API, which every index has, and the rest from what else it offers."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

from packaging.metadata import parse_email
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    PYPI_SIMPLE_ENDPOINT,
    DistributionPackage,
    ProjectPage,
    UnsupportedRepoVersionError,
)

from signoff.core.errors import InputError
from signoff.core.text import one_line
from signoff.tools.mcp.cache import cached
from signoff.tools.mcp.fetch import UnavailableError, parsing_reply
from signoff.tools.mcp.indexes import PackageIndex, python_index
from signoff.tools.mcp.package import LONGEST_README, Package, PackageRelease, useful_links, withdrawal


async def look_up(given: str) -> Package:
    try:
        name = canonicalize_name(given, validate=True)
    except InvalidName:
        raise InputError(
            f"{given!r} is not a Python package's name. Leave out versions and extras, and for npm, set the ecosystem."
        ) from None
    index = python_index(PYPI_SIMPLE_ENDPOINT)
    return await cached(Package, f"pypi {index.url} {name}", lambda: _fetch(index, name))


async def _fetch(index: PackageIndex, name: str) -> Package:
    page = await _project_page(index, name)
    status = withdrawal(page.status.value, page.status_reason) if page.status not in (None, "active") else ""
    if not (files := _by_version(page)):
        raise InputError(f"{index.url.host} lists no release of {name}. {status}".strip())
    # As an installer chooses: a pre-release only if there is nothing else, and a yanked one last of all.
    latest = max(files, key=lambda v: (not _is_yanked(files[v]), not v.is_prerelease, v))
    about = await _core_metadata(index, files[latest])
    dates = dict[str, str]()
    if not about or not files[latest][0].upload_time:
        described, dates = await _json_api(index, name)
        about = about or described
    releases = {version: _release(version, files[version], dates) for version in sorted(files, reverse=True)}
    python = files[latest][0].requires_python or about.get("requires_python")
    return Package(
        name=name,
        index=index.url.host,
        latest=releases[latest],
        releases=tuple(releases.values()),
        summary=one_line(str(about.get("summary") or ""), 300),
        needs=one_line(f"Python {python}") if python else "",
        status=status,
        links=useful_links({**(about.get("project_urls") or {}), "home": about.get("home_page")}),
        readme=str(about.get("description") or "")[:LONGEST_README],
    )


async def _project_page(index: PackageIndex, name: str) -> ProjectPage:
    reply = await index.package_page(name, f"{name}/", ACCEPT_JSON_PREFERRED)
    try:
        with parsing_reply(reply):
            if reply.media_type.endswith("json"):
                return ProjectPage.from_json_data(json.loads(reply.body), str(reply.url))
            return ProjectPage.from_html(name, reply.text, str(reply.url))
    except UnsupportedRepoVersionError:
        raise UnavailableError(f"{index.url.host} speaks a newer version of the Simple API.") from None


def _by_version(page: ProjectPage) -> dict[Version, list[DistributionPackage]]:
    files = defaultdict(list)
    for file in page.packages:
        with suppress(InvalidVersion):
            files[Version(file.version or "")].append(file)
    return files


def _is_yanked(files: list[DistributionPackage]) -> bool:
    return all(file.is_yanked for file in files)


def _release(version: Version, files: list[DistributionPackage], dates: dict[str, str]) -> PackageRelease:
    uploads = (f"{file.upload_time:%Y-%m-%d}" for file in files if file.upload_time)
    return PackageRelease(
        version=str(version),
        date=min(uploads, default=dates.get(str(version), "")),
        withdrawn=withdrawal("yanked", files[0].yanked_reason) if _is_yanked(files) else "",
    )


async def _core_metadata(index: PackageIndex, files: list[DistributionPackage]) -> dict[str, Any]:
    if file := next((file for file in files if file.has_metadata), None):
        with suppress(UnavailableError):
            return dict(parse_email((await index.get(file.metadata_url, "*/*")).successful().body)[0])
    return {}


async def _json_api(index: PackageIndex, name: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The description and the dates, from the API that PyPI and some mirrors have beside /simple/."""
    with suppress(UnavailableError):
        reply = (await index.get(f"../pypi/{name}/json")).successful()
        with parsing_reply(reply):
            project = json.loads(reply.body)
            releases = project.get("releases") or {project["info"]["version"]: project["urls"]}
            dates = {version: str(files[0]["upload_time"])[:10] for version, files in releases.items() if files}
            return dict(project["info"]), dates
    return {}, {}
