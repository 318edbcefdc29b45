"""Clones, commits and pushes. No hook runs, since an agent may have written it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.config.files import remove_folder
from signoff.core.errors import InputError
from signoff.core.events import Snapshot
from signoff.core.text import some
from signoff.workspace.git import GitError, join_paths, repository_path, run_git, split_paths
from signoff.workspace.history import History

_SAFE = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "core.splitIndex": "false", "gc.auto": "0"}
_STALLS = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
_USERS_OWN = ("GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_GLOBAL")
OUR_NAME = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Signoff"), ("EMAIL", "signoff@localhost"))
}


class Repository:
    def __init__(self, root: Path, config: Mapping[str, str] | None = None) -> None:
        """`config` reaches git in its environment, where no list of processes shows it."""
        self.root = root
        pairs = {**_SAFE, **_STALLS, **(config or {})}
        self._env = {name: value for name, value in os.environ.items() if name.startswith(_USERS_OWN)}
        self._env |= {"GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "en", "GIT_CONFIG_COUNT": str(len(pairs))}
        for number, (name, value) in enumerate(pairs.items()):
            self._env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}

    def git(self, *arguments: str, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> str:
        return os.fsdecode(run_git(*arguments, cwd=self.root, env=self._env | dict(env or {}), stdin=stdin)).rstrip(
            "\n"
        )

    def succeeds(self, *arguments: str) -> bool:
        try:
            self.git(*arguments)
        except GitError:
            return False
        return True

    def clone(self, url: str, *options: str) -> None:
        remove_folder(self.root)
        self.root.mkdir(parents=True)
        self.git("clone", "-q", *options, "--", url, ".")

    def clean_head(self) -> tuple[str, str]:
        """The branch and its commit."""
        if repository_path(self.root, "--show-toplevel") != self.root:
            raise InputError(f"{self.root} is not the top of a git repository. Name your clone with -C.")
        if not (self.succeeds("symbolic-ref", "-q", "HEAD") and self.succeeds("rev-parse", "--verify", "HEAD")):
            raise InputError(f"{self.root} is not on a branch that has a commit.")
        status = self.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        if changed := [entry[3:] for entry in split_paths(os.fsencode(status))]:
            raise InputError(f"Delivery needs a clean tree. Commit, stash or ignore these first: {some(changed)}.")
        return self.git("symbolic-ref", "HEAD").removeprefix("refs/heads/"), self.git("rev-parse", "HEAD")

    def tip(self, url: str, branch: str) -> str | None:
        refs = (line.split("\t") for line in self.git("ls-remote", "--", url, f"refs/heads/{branch}").splitlines())
        return next((commit for commit, name in refs if name == f"refs/heads/{branch}"), None)

    def has_pushed(self, url: str, branch: str, commit: str) -> bool:
        if (tip := self.tip(url, branch)) and not self.succeeds("cat-file", "-e", tip):
            self.git("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--", url, f"refs/heads/{branch}")
        return bool(tip and self.holds(tip, commit))

    def holds(self, tip: str, commit: str) -> bool:
        return self.succeeds("merge-base", "--is-ancestor", commit, tip)

    def commit(
        self,
        history: History,
        change: tuple[Snapshot, Snapshot],
        parent: str,
        message: str,
        at: float,
        identity: Mapping[str, str] | None = None,
    ) -> str:
        """Moves no branch and touches no file. The same input gives the same commit, so a crash cannot double it."""
        prefix = self.git("rev-parse", "--show-prefix")  # the workspace may be a folder of the repository
        changes = [replace(one, path=prefix + one.path) for one in history.changes(*change)]
        is_known = self.succeeds("var", "GIT_COMMITTER_IDENT")
        author = dict(identity or ({} if is_known else OUR_NAME))
        author |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{int(at)} +0000")
        with TemporaryDirectory() as scratch:
            (files := Path(scratch, "files")).mkdir()
            history.write_files({one.path: one.new for one in changes if one.new}, files)
            # The repository's own git reads them, with the line endings and filters that a `git add` would use.
            env = {"GIT_INDEX_FILE": os.path.join(scratch, "index"), "GIT_WORK_TREE": str(files)}
            self.git("read-tree", parent, env=env)
            for option, is_new in (("--force-remove", False), ("--add", True)):
                paths = join_paths(one.path for one in changes if bool(one.new) == is_new)
                self.git("update-index", option, "-z", "--stdin", env=env, stdin=paths)
            tree = self.git("write-tree", env=env)
        return self.git("commit-tree", tree, "-p", parent, env=author, stdin=message.encode(errors="replace"))

    def push(self, url: str, commit: str, branch: str) -> None:
        self.git(
            "push", "-q", "--no-follow-tags", "--recurse-submodules=no", "--", url, f"{commit}:refs/heads/{branch}"
        )

    def fast_forward(self, commit: str) -> None:
        self.git("merge", "-q", "--ff-only", "--no-verify-signatures", "--no-overwrite-ignore", commit)
