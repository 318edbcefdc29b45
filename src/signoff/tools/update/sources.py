"""What the source that Signoff came from has to offer now."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from packaging.version import Version

from signoff.core.errors import SignoffError
from signoff.core.redact import without_credentials
from signoff.tools.update import programs
from signoff.tools.update.installation import DirectUrl, Installation
from signoff.tools.update.installers import installer_of
from signoff.tools.update.programs import Say
from signoff.tools.update.releases import VERSION_FILE, declared_version, latest_release


@dataclass(frozen=True)
class Offer:
    version: Version
    wanted: str = ""
    """What follows the name and the extras in a requirement."""
    instead: str = ""
    """What the user has to do, if Signoff cannot install it."""


def source_name(installation: Installation) -> str:
    origin = installation.origin
    if origin is None:
        return "a package index"
    return str(_folder(origin)) if origin.dir_info else without_credentials(origin.url)


def latest_offer(installation: Installation, say: Say) -> Offer:
    origin = installation.origin
    if origin is None:
        return _from_index(installation)
    if origin.dir_info:
        return _from_folder(origin, installation.version, say, editable=origin.dir_info.editable)
    if origin.vcs_info and origin.vcs_info.vcs == "git":
        return _from_git(origin, origin.vcs_info.requested_revision, say)
    kind = f"a {origin.vcs_info.vcs} repository" if origin.vcs_info else "a single file"
    raise SignoffError(
        f"Signoff came from {kind}, in which it cannot look for releases. "
        "Install a newer one as you did this one, or install from the git URL, which `signoff update` can follow."
    )


def _from_git(origin: DirectUrl, revision: str, say: Say) -> Offer:
    url = origin.url.removeprefix("git+")
    release = latest_release(url, say, revision=revision, subdirectory=origin.subdirectory)
    fragment = f"#subdirectory={quote(origin.subdirectory)}" if origin.subdirectory else ""
    return Offer(release.version, f" @ git+{url}@{quote(release.revision, safe='/+')}{fragment}")


def _from_index(installation: Installation) -> Offer:
    installer = installer_of(installation)
    version = installer.offered()
    if version > installation.version:
        try:  # pip does not record which index it used, and on another one the name may be a stranger's
            installer.offered(f"=={installation.version}")
        except SignoffError:
            return Offer(
                version,
                instead=f"That index does not offer {installation.version}, so it may not be where Signoff came from. "
                "If you trust it, upgrade with the installer yourself.",
            )
    # A floor, where a pin would stay in the installer's records and stop its own upgrades.
    return Offer(version, f">={version.public}")


def _from_folder(origin: DirectUrl, installed: Version, say: Say, *, editable: bool) -> Offer:
    """What a local folder offers.

    The folder is the user's, so Signoff never pulls in it. It only says when that would bring a release.
    """
    folder = _folder(origin)
    file = folder / VERSION_FILE
    version = declared_version(file.read_text("utf-8", "replace")) if file.is_file() else None
    if version is None:
        raise SignoffError(f"{folder} no longer holds Signoff. Put it back, or install again from a new clone.")
    upstream = _upstream_version(folder, say) if version <= installed else None
    then = "repeat your editable install, for the dependencies" if editable else "run `signoff update` again"
    if upstream and upstream > installed:
        return Offer(upstream, instead=f"Bring {folder} up to it, as with `git pull`. Then {then}.")
    if editable:
        say(f"The installation is editable, so it runs whatever is in that folder. After a `git pull`, {then}.")
        return Offer(installed)
    return Offer(version, f" @ {folder.as_uri()}")


def _upstream_version(folder: Path, say: Say) -> Version | None:
    if not (folder / ".git").exists():
        return None
    git = [programs.find("git"), "-C", str(folder)]
    about = f"read the clone {folder}"
    if not programs.output_of([*git, "remote"], about=about).strip():
        return None
    url = programs.output_of([*git, "ls-remote", "--get-url"], about=about).strip()
    say(f"That is a clone of {without_credentials(url)}.")
    return latest_release(str(folder / url) if url.startswith(".") else url, say).version


def _folder(origin: DirectUrl) -> Path:
    parts = urlsplit(origin.url)
    share = f"//{parts.netloc}" if parts.netloc not in ("", "localhost") else ""
    return Path(url2pathname(share + parts.path), origin.subdirectory)
