"""The latest release in a git repository, and the version that a tree of source holds. No fetched code is run."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from signoff.config.files import remove_folder
from signoff.core.errors import SignoffError
from signoff.core.redact import without_credentials
from signoff.tools.update import programs
from signoff.tools.update.programs import Say

VERSION_FILE = "src/signoff/__init__.py"
_DECLARATION = re.compile(r"""^__version__\b[^=\n]*=\s*["']([^"'\n]+)["']""", re.MULTILINE)
_TAGS = "refs/tags/"


@dataclass(frozen=True)
class Release:
    version: Version
    revision: str
    """What to ask the installer for. For a tag it is the commit, so that what was examined is what is installed."""


def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def declared_version(source: str) -> Version | None:
    declaration = _DECLARATION.search(source)
    return parse_version(declaration[1]) if declaration else None


def latest_release(url: str, say: Say, *, revision: str = "", subdirectory: str = "") -> Release:
    """Find the newest release in a git repository.

    `revision` is what the user once asked for. A branch is followed; a tag or a commit was only a start.
    """
    scratch = Path(tempfile.mkdtemp(prefix="signoff-update-"))
    try:
        remote = _Remote(url, subdirectory, scratch)
        if (branch := f"refs/heads/{revision.removeprefix('refs/heads/')}") in remote.refs:
            say(f"It follows the branch {revision}, from which it was installed.")
            return Release(remote.tip(branch).version, revision)
        return _highest_tag(remote, say) or _default_branch(remote, say)
    finally:
        remove_folder(scratch)


class _Remote:
    def __init__(self, url: str, subdirectory: str, scratch: Path) -> None:
        self._url = url
        self._file = Path(subdirectory, VERSION_FILE).as_posix()
        self._command = [programs.find("git"), f"--git-dir={scratch}"]
        self._git("init", "--quiet", "--bare", "--template=")
        self.refs = self._list_refs()

    def read(self, ref: str) -> Release | None:
        """Read the release at a revision. None if what is there is not Signoff."""
        self._git("fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--", self._url, ref)
        commit = self._git("rev-parse", "FETCH_HEAD^{commit}").strip()
        if not self._git("ls-tree", commit, "--", self._file):
            return None
        version = declared_version(self._git("cat-file", "blob", f"{commit}:{self._file}"))
        return Release(version, commit) if version else None

    def tip(self, ref: str) -> Release:
        if release := self.read(ref):
            return release
        raise SignoffError(f"{ref} of {without_credentials(self._url)} declares no version in {self._file}.")

    def _list_refs(self) -> list[str]:
        try:
            listed = self._git("ls-remote", "--refs", "--", self._url)
        except SignoffError as error:
            if not self._url.startswith("http"):
                raise
            # Installers drop the credentials when they record a URL.
            raise SignoffError(f"{error}\nIf it needs a login, give that to git's credential helper.") from None
        return [line.partition("\t")[2] for line in listed.splitlines()]

    def _git(self, *arguments: str) -> str:
        return programs.output_of([*self._command, *arguments], about=f"read {self._url}")


def _highest_tag(remote: _Remote, say: Say) -> Release | None:
    """The highest tag that holds the version that it names. One wrong tag must not hide every later release."""
    tags = [ref.removeprefix(_TAGS) for ref in remote.refs if ref.startswith(_TAGS)]
    named = [(version, tag) for tag in tags if (version := parse_version(tag)) and not version.is_prerelease]
    for version, tag in sorted(named, reverse=True):
        release = remote.read(_TAGS + tag)
        if release and release.version == version:
            return release
        contents = f"version {release.version}" if release else "no version"
        say(f"Passing over the tag {tag}: it holds {contents}.")
    return None


def _default_branch(remote: _Remote, say: Say) -> Release:
    say("No tag is a release, so the default branch stands for one.")
    return remote.tip("HEAD")
