"""The tool search_package_version."""

from importlib import import_module

from signoff.core.text import count
from signoff.tools.mcp.package import Package, PackageRelease
from signoff.tools.mcp.replies import paragraphs, untrusted

_RELEASES_SHOWN = 10


async def look_up(name: str, ecosystem: str) -> Package:
    package: Package = await import_module(f"signoff.tools.mcp.{ecosystem}").look_up(name)
    return package


def dated(release: PackageRelease) -> str:
    return f"{release.version} ({release.date or 'the index gives no date'}) {release.withdrawn}".strip()


async def describe(name: str, ecosystem: str) -> str:
    package = await look_up(name, ecosystem)
    facts = [
        ("Latest", dated(package.latest)),
        ("Status", package.status),
        ("Needs", package.needs),
        ("Summary", package.summary),
        *(package.links or [("Links", "the index gives none")]),
    ]
    lines = [
        *(f"{label}: {value}" for label, value in facts if value),
        f"The newest of {count(len(package.releases), 'release')}, pre-releases included:",
        *(f"- {dated(release)}" for release in package.releases[:_RELEASES_SHOWN]),
    ]
    heading = f"{package.name} ({ecosystem}), from {package.index}, {package.provenance}."
    return paragraphs(heading, untrusted("\n".join(lines)))
