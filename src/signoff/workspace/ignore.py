"""Which files are part of the work, by git's ignore rules."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from signoff.core.events import IgnoreRules
from signoff.workspace.git import ask_repository, repository_path, split_paths
from signoff.workspace.unseen import unseen_patterns

BASELINES = "visual-baselines"
"""It is no setting, because the review knows baselines by this name."""
CACHE_FOLDERS = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
BUILD_CACHES = ("target", ".tox", ".nox", ".next", ".nuxt", ".svelte-kit", ".turbo", ".gradle", ".cache")
"""Ignored folders that their tools fill again by themselves."""
# Any project may have these without saying so. Its own rules come later, and so can overrule them.
_ALWAYS = (
    *(f"{name}/" for name in (*CACHE_FOLDERS, ".venv", ".tox", ".nox", "node_modules", "*.egg-info")),
    "/venv/",
    ".coverage",
    ".DS_Store",
)


def patterns(lines: Iterable[str]) -> GitIgnoreSpec:
    """Compile lines in gitignore syntax. Like git, pass over a line that is no valid pattern."""
    valid = []
    for line in lines:
        with suppress(ValueError):
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return GitIgnoreSpec.from_lines(valid)


def is_baseline(path: str) -> bool:
    """Whether a path is a screenshot of `signoff visual`, or their folder. Some filesystems ignore case."""
    lower = path.lower()
    return BASELINES in lower and BASELINES in lower.split("/")


def holds_packages(folder: Path) -> bool:
    return folder.name in ("node_modules", "vendor") or (folder / "pyvenv.cfg").exists()


class Ignore:
    """A path is ignored if the frozen rules say so. A new one must also be ignored by the rules as they are now.

    So an agent hides nothing with a new rule, and exposes none of the user's files by dropping an old one,
    but it can make room for new source under an ignored name.
    """

    def __init__(self, rules: IgnoreRules, current: Mapping[str, tuple[str, ...]] | None = None) -> None:
        """`current` holds the lines of each folder's .gitignore, if they may have changed."""
        self._frozen = _Rules(rules.outer, rules.patterns)
        self._present = set(rules.present or ())
        has_changed = current is not None and rules.present is not None and current != rules.patterns
        self._current = _Rules(rules.outer, current or {}) if has_changed else None
        self._tracked = set(rules.tracked)
        self._tracked_folders = {parent.as_posix() for path in rules.tracked for parent in Path(path).parents}

    def is_tracked(self, path: str) -> bool:
        return path in self._tracked or path in self._tracked_folders

    def is_repository(self, folder: str) -> bool:
        return folder in self._frozen.repositories

    def matches(self, path: str, *, is_folder: bool) -> bool:
        if not self._frozen.match(path, is_folder=is_folder):
            return False
        return not self._current or path in self._present or self._current.match(path, is_folder=is_folder)

    def git_would_skip(self, path: str) -> bool:
        """Whether a rule as it is now ignores this file, or a folder above it."""
        rules = self._current or self._frozen
        folders = (parent.as_posix() for parent in Path(path).parents[:-1])
        return rules.match(path, is_folder=False) or any(rules.match(folder, is_folder=True) for folder in folders)


class _Rules:
    """The ignore files of a tree. Those of a repository do not reach into a repository inside it."""

    def __init__(self, outer: Mapping[str, tuple[str, ...]], own: Mapping[str, tuple[str, ...]]) -> None:
        self.repositories = set(outer)
        self._specs = {folder: patterns([*outer.get(folder, ()), *own.get(folder, ())]) for folder in {*outer, *own}}

    def add(self, folder: str, lines: Iterable[str]) -> None:
        self._specs[folder] = patterns(lines)

    def match(self, path: str, *, is_folder: bool) -> bool:
        """The deepest file with a matching line decides."""
        folder = "" if is_baseline(path) else path  # the review must be able to put those back
        while folder:
            folder = folder.rpartition("/")[0]
            if spec := self._specs.get(folder):
                relative = path[len(folder) :].lstrip("/") + ("/" if is_folder else "")
                if (verdict := spec.check_file(relative, separators=()).include) is not None:
                    return verdict
            if folder in self.repositories:
                break
        return False


def freeze_rules(root: Path) -> IgnoreRules:
    """Read the rules that git would apply in the workspace, and in each repository inside it."""
    rules = _Rules({}, {})
    outer = {}
    own = {}
    tracked: set[str] = set()
    tracked_folders: set[str] = set()
    seen: set[str] = set()
    ignored: list[str] = []
    within_ignored: set[str] = set()
    for directory, folders, files in os.walk(root):
        folder = "/".join(Path(directory).relative_to(root).parts)
        prefix = f"{folder}/" if folder else ""
        if not folder or ".git" in (*folders, *files):
            outer[folder] = _outer_lines(Path(directory))
            rules.repositories.add(folder)
            within_ignored.discard(folder)
            tracked.update(prefix + path for path in split_paths(ask_repository(Path(directory), "ls-files", "-z")))
            tracked_folders = _with_folders_above(tracked)
        if ".gitignore" in files and (lines := ignore_lines(Path(directory, ".gitignore"))):
            own[folder] = lines
        if folder in outer or folder in own:
            rules.add(folder, [*outer.get(folder, ()), *own.get(folder, ())])
        for name in [name for name in folders if name == ".git" or os.path.islink(os.path.join(directory, name))]:
            folders.remove(name)
            files.append(name)
        for name, is_folder in [*((name, False) for name in files), *((name, True) for name in folders)]:
            seen.add(prefix + name)
            if folder in within_ignored or rules.match(prefix + name, is_folder=is_folder):
                ignored.append(prefix + name)
                if is_folder and prefix + name in tracked_folders:
                    within_ignored.add(prefix + name)
                elif is_folder:
                    folders.remove(name)
    ignored += [path for path in tracked - seen if rules.match(path, is_folder=False)]
    return IgnoreRules(
        patterns=own,
        outer=outer,
        tracked=tuple(sorted(tracked.intersection(ignored))),
        present=tuple(sorted(set(ignored) - tracked_folders)),
        unseen=unseen_patterns(root),
    )


def with_tracked(rules: IgnoreRules, paths: Iterable[str]) -> IgnoreRules:
    """The same rules, under which these files are part of the work whatever the patterns say."""
    ignore = Ignore(rules)
    hidden = [path for path in paths if ignore.git_would_skip(path) and not ignore.is_tracked(path)]
    return rules.model_copy(update={"tracked": (*rules.tracked, *hidden)})


def _with_folders_above(paths: set[str]) -> set[str]:
    found = set(paths)
    level = paths
    while level := {path.rpartition("/")[0] for path in level} - found:
        found |= level
    return found


def ignore_lines(file: Path) -> tuple[str, ...]:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="surrogateescape") if file.is_file() else ""
    except OSError:
        return ()
    return tuple(line for line in text.splitlines() if line.strip() and not line.startswith("#"))


def _outer_lines(folder: Path) -> tuple[str, ...]:
    """The rules from outside a folder's own .gitignore, weakest first: ours, the user's, and the repository's."""
    lines = list(_ALWAYS)
    if (folder / "Cargo.toml").exists():
        lines.append("/target/")
    top = repository_path(folder, "--show-toplevel")
    if not top or not folder.is_relative_to(top) or _is_ignored_whole(folder):
        return tuple(lines)
    files = [(top, _global_file(top)), (top, repository_path(folder, "--git-path", "info/exclude"))]
    files += [(above, above / ".gitignore") for above in reversed(folder.parents) if above.is_relative_to(top)]
    for base, file in files:
        if file:
            lines += _rebased(ignore_lines(file), folder.relative_to(base))
    return tuple(lines)


def _is_ignored_whole(folder: Path) -> bool:
    """Such a project is no part of the repository above it, which may be one of dotfiles that ignores `*`."""
    is_top = (folder / ".git").exists()
    return not is_top and bool(ask_repository(folder.parent, "check-ignore", "--", f"./{folder.name}"))


def _global_file(top: Path) -> Path:
    named = ask_repository(top, "config", "--path", "--get", "core.excludesFile")
    if named:
        return top / os.fsdecode(named).removesuffix("\n")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")


def _rebased(lines: Iterable[str], down: Path) -> Iterable[str]:
    """The lines that still apply in a subfolder, written from there."""
    prefix = down.as_posix() + "/" if down.parts else ""
    for line in lines:
        sign, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
        if not prefix or "/" not in pattern.rstrip("/") or pattern.startswith("**/"):
            yield line
        elif pattern.lstrip("/").startswith(prefix):
            yield f"{sign}/{pattern.lstrip('/').removeprefix(prefix)}"
