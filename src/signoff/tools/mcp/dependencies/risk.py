"""What version numbers alone can tell of a dependency's risk."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from signoff.tools.mcp.dependencies.entry import DependencyLine
from signoff.tools.mcp.dependencies.ranges import allows, is_open_ended, is_range, is_same, only_version, series
from signoff.tools.mcp.package import Package

LEVELS = ("high", "medium", "unknown", "low")
Reason = tuple[str, str]


@dataclass(frozen=True)
class Dependency:
    name: str
    ecosystem: str
    declared: list[DependencyLine]
    locked: list[DependencyLine]

    def locks_for(self, declared: DependencyLine) -> list[DependencyLine]:
        """The locks of the declaration's project, or of the nearest workspace above. A build dependency has none."""
        if declared.group == "build":
            return []
        for folder in (_project(declared), *_project(declared).parents):
            if locks := [lock for lock in self.locked if _project(lock) == folder]:
                return locks
        return []

    def in_use(self) -> list[str]:
        """The versions that the project itself uses.

        A lock file may also hold other versions, which only other dependencies use.
        """
        versions = [] if self.declared else [lock.version for lock in self.locked]
        for declared in self.declared:
            locked = [lock.version for lock in self.locks_for(declared)]
            versions += [v for v in locked if allows(declared, v)] or locked or [only_version(declared)]
        return [version for version in dict.fromkeys(versions) if version]


def assess(dependency: Dependency, package: Package | None) -> tuple[str, list[str]]:
    """The worst level, and all the reasons."""
    reasons = [reason for declared in dependency.declared for reason in _from_files(dependency, declared)]
    if not dependency.declared:
        reasons.append(("medium", "It is locked but not declared, so it can change or go with another dependency."))
    if package:
        reasons += _from_index(dependency, package)
    reasons = sorted(dict.fromkeys(reasons), key=lambda reason: LEVELS.index(reason[0]))
    return reasons[0][0] if reasons else "low", [text for _, text in reasons]


def _project(entry: DependencyLine) -> PurePosixPath:
    folder = PurePosixPath(entry.file).parent
    return folder.parent if folder.name == "requirements" else folder


def _from_files(dependency: Dependency, declared: DependencyLine) -> Iterator[Reason]:
    locks = dependency.locks_for(declared)
    if not is_range(declared):
        yield "unknown", f"{declared.place} gives no version range to compare."
        return
    for file in dict.fromkeys(lock.file for lock in locks):
        if all(allows(declared, lock.version) is False for lock in locks if lock.file == file):
            # Under a condition, the lock may rightly have been made for another platform.
            level = "medium" if declared.condition else "high"
            yield level, f"{file} locks no version that {declared.place} allows."
    pins = [other for other in dependency.declared if only_version(other) and _apply_together(declared, other)]
    for pin in pins:
        if allows(declared, only_version(pin)) is False:
            yield "high", f"{' and '.join(sorted((pin.place, declared.place)))} allow no version in common."
    if not locks and not pins and is_open_ended(declared):
        yield "medium", f"{declared.place} has no upper limit and no lock, so a new install may get a breaking release."


def _apply_together(one: DependencyLine, other: DependencyLine) -> bool:
    is_same_environment = _project(one) == _project(other) and (one.group == "build") == (other.group == "build")
    return is_same_environment and one.condition == other.condition


def _from_index(dependency: Dependency, package: Package) -> Iterator[Reason]:
    latest = package.latest.version
    in_use = dependency.in_use()
    if package.status:
        yield "high", f"The project is {package.status}"
    if not in_use and package.latest.withdrawn:
        yield "high", f"The latest release is {package.latest.withdrawn}"
    for version in in_use:
        for release in package.releases:
            if release.withdrawn and is_same(release.version, version):
                yield "high", f"{version} is {release.withdrawn}"
        if series(latest) > series(version):
            yield "medium", f"From {version} to {latest} may be a breaking upgrade: current docs may not apply."
    for declared in dependency.declared:
        if allows(declared, latest) is False:
            yield "low" if in_use else "medium", f"{declared.place} does not allow the latest release."
