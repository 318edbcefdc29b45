"""Clones, commits and pushes. No hook runs, since an agent may have written it."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from signoff.config.files import remove_folder
from signoff.core.errors import InputError
from signoff.core.events import Snapshot
from signoff.core.text import one_line, some
from signoff.workspace.git import GitError, join_paths, repository_path, run_git, split_paths
from signoff.workspace.history import Edits, History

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

    def fetch(self, url: str, branch: str) -> str | None:
        """Get the commits of a branch on the server, and return its newest. No ref of the user's moves."""
        if (tip := self.tip(url, branch)) and not self.succeeds("cat-file", "-e", tip):
            options = ("-q", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
            self.git("fetch", *options, "--", url, f"refs/heads/{branch}")
        return tip

    def has_pushed(self, url: str, branch: str, commit: str) -> bool:
        tip = self.fetch(url, branch)
        return bool(tip and self.holds(tip, commit))

    def current_branch(self) -> str:
        """It is empty if HEAD is on none."""
        return self.git("branch", "--show-current")

    def is_on_a_branch(self, commit: str) -> bool:
        if not self.succeeds("cat-file", "-e", commit):
            return False
        return self.holds("HEAD", commit) or bool(self.git("for-each-ref", f"--contains={commit}", "refs/heads"))

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def changed_paths(self, old: str, new: str) -> list[str]:
        return split_paths(os.fsencode(self.git("diff-tree", "-r", "-z", "--name-only", "--relative", old, new)))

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
        tree = self.tree(history, {one.path: one.new for one in history.changes(*change)}, parent)
        return self.commit_tree(tree, [parent], message, at, identity)

    def tree(self, history: History, edits: Edits, start: str) -> str:
        """The tree of `start` with these edits, whose files are in a run's snapshots."""
        prefix = self.git("rev-parse", "--show-prefix")  # the workspace may be a folder of the repository
        edits = {prefix + path: blob for path, blob in edits.items()}
        with TemporaryDirectory() as scratch:
            (files := Path(scratch, "files")).mkdir()
            history.write_files({path: blob for path, blob in edits.items() if blob}, files)
            # The repository's own git reads them, with the line endings and filters that a `git add` would use.
            env = {"GIT_INDEX_FILE": os.path.join(scratch, "index"), "GIT_WORK_TREE": str(files)}
            self.git("read-tree", start, env=env)
            for option, is_new in (("--force-remove", False), ("--add", True)):
                paths = join_paths(path for path, blob in edits.items() if bool(blob) == is_new)
                self.git("update-index", option, "-z", "--stdin", env=env, stdin=paths)
            return self.git("write-tree", env=env)

    def commit_tree(
        self, tree: str, parents: Sequence[str], message: str, at: float, identity: Mapping[str, str] | None = None
    ) -> str:
        is_known = self.succeeds("var", "GIT_COMMITTER_IDENT")
        author = dict(identity or ({} if is_known else OUR_NAME))
        author |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{int(at)} +0000")
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", tree, *options, env=author, stdin=message.encode(errors="replace"))

    def with_change(self, start: str, old: str, new: str) -> str | None:
        """The tree of `start` with the change from `old` to `new` merged in, or None if they conflict."""
        top = Path(self.git("rev-parse", "--show-toplevel"))
        with TemporaryDirectory() as scratch:
            env = self._env | {"GIT_INDEX_FILE": os.path.join(scratch, "index"), "GIT_LITERAL_PATHSPECS": "1"}
            git = partial(run_git, cwd=top, env=env)
            git("read-tree", "-i", "-m", "--aggressive", old, start, new)
            unmerged = sorted({entry.partition("\t")[2] for entry in split_paths(git("ls-files", "-z", "--unmerged"))})
            try:
                if unmerged:  # both sides have changed these, so their lines are merged
                    patch = git("diff-tree", "-p", "--binary", "--full-index", old, new, "--", *unmerged)
                    git("reset", "-q", start, "--", *unmerged)
                    git("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch)
                return git("write-tree").decode().strip()
            except GitError:
                return None

    def with_paths(self, start: str, source: str, paths: Collection[str]) -> str:
        """The tree of `start` with these paths as `source` has them."""
        with TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": os.path.join(scratch, "index"), "GIT_LITERAL_PATHSPECS": "1"}
            self.git("read-tree", start, env=env)
            if paths:
                self.git("reset", "-q", source, "--", *sorted(paths), env=env)
            return self.git("write-tree", env=env)

    def require_the_right_to_push(self, url: str) -> None:
        """Ask the git server, which changes nothing. A token can have fewer rights than its user."""
        try:
            self.push(url, "HEAD", f"signoff/{token_hex(8)}", "--dry-run")
        except GitError as error:
            if not re.search(r": 40[134]\b|Authentication|Username", str(error)):
                raise
            raise InputError(
                f"GH_TOKEN may not push to {url}. In a GitHub Action, give the job `contents: write`. "
                f"{one_line(str(error), 300)}"
            ) from None

    def push(self, url: str, commit: str, branch: str, *options: str) -> None:
        only_this = ("--no-follow-tags", "--recurse-submodules=no")
        self.git("push", "-q", *only_this, *options, "--", url, f"{commit}:refs/heads/{branch}")

    def fast_forward(self, commit: str) -> None:
        self.git("merge", "-q", "--ff-only", "--no-verify-signatures", "--no-overwrite-ignore", commit)
