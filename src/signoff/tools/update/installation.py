"""What the running Signoff's own metadata says about how it got here."""

import json
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version
from pydantic import BaseModel, ValidationError

from signoff import __version__
from signoff.core.errors import SignoffError

NAME = "signoff"


class VcsInfo(BaseModel):
    vcs: str
    requested_revision: str = ""


class DirInfo(BaseModel):
    editable: bool = False


class DirectUrl(BaseModel):
    """PEP 610's `direct_url.json`. An installation from an index has none."""

    url: str
    subdirectory: str = ""
    vcs_info: VcsInfo | None = None
    dir_info: DirInfo | None = None


@dataclass(frozen=True)
class Installation:
    version: Version
    prefix: Path
    """The environment."""
    location: Path
    """The folder of packages that holds Signoff."""
    installer: str
    origin: DirectUrl | None
    extras: tuple[str, ...]

    @classmethod
    def find(cls) -> "Installation":
        try:
            found = metadata.distribution(NAME)
            recorded = found.read_text("direct_url.json")
            origin = DirectUrl.model_validate(json.loads(recorded)) if recorded else None
        except metadata.PackageNotFoundError:
            raise SignoffError("This Signoff runs from its source, uninstalled. Update it with `git pull`.") from None
        except (json.JSONDecodeError, UnicodeDecodeError, ValidationError):
            raise SignoffError("The record of where Signoff came from is damaged. Install Signoff again.") from None
        offered = found.metadata.get_all("Provides-Extra") or []
        needs = [Requirement(line) for line in found.requires or []]
        return cls(
            version=Version(__version__),
            prefix=Path(sys.prefix),
            location=Path(str(found.locate_file(""))).resolve(),
            installer=(found.read_text("INSTALLER") or "").strip(),
            origin=origin,
            extras=tuple(extra for extra in offered if _has_extra(extra, needs)),
        )


def _has_extra(extra: str, needs: list[Requirement]) -> bool:
    """Whether the extra is installed.

    pip keeps no record of extras, so one counts as installed when all its packages are.
    """
    return all(
        all(_has_extra(part, needs) for part in need.extras) if need.name == NAME else _is_installed(need.name)
        for need in needs
        if need.marker and need.marker.evaluate({"extra": extra})
    )


def _is_installed(name: str) -> bool:
    return any(True for _ in metadata.distributions(name=name))
