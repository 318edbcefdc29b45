"""What the judge is shown. It all comes from snapshots, so no path can lead out of the work."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from signoff.core.events import Snapshot
from signoff.core.state import State
from signoff.core.text import clip, some
from signoff.workspace.unseen import UnseenLines
from signoff.workspace.workspace import Workspace

ITEM_LIMIT = 12_000
_TREE_LINES = 80
_SMALLEST_SHARE = 400


class Evidence:
    def __init__(self, state: State, workspace: Workspace) -> None:
        self._state = state
        self._history = workspace.history
        self._may_be_shown = workspace.may_be_shown
        self._roots = (str(workspace.root), state.workspace)
        folders = (Path(state.workspace), workspace.root)
        self._unseen = UnseenLines(self._history, self._may_be_shown, state.work.rules.unseen, folders)

    def without_unseen(self, texts: Sequence[str]) -> list[str]:
        """What checks printed or the agent said, less the lines of files that the user keeps from models."""
        return self._unseen.out_of_output(texts, self._state.work.start, self._state.work.latest)

    def private_names(self) -> Callable[[str], bool]:
        """A test of whether a word in a command names a file that the judge is not shown."""
        ignored = {posixpath.basename(path) for path in self._history.ignored_paths(self._state.work.latest)}

        def is_private(word: str) -> bool:
            path = self._path(word)
            is_unseen = path and not (self._may_be_shown(path) and self._may_be_shown(f"{path}/"))
            return bool(is_unseen) or posixpath.basename(path) in ignored

        return is_private

    def without_copies(self, code: str) -> str:
        """Code of the work, less the lines that were copied into it from such files."""
        return self._unseen.out_of_code(code, self._state.work.start)

    def tree(self, folder: str = "") -> str:
        """The files, with deep folders summed up until the list is short."""
        prefix = f"{folder}/" if folder else ""
        paths = [
            p for p in self._history.paths(self._state.work.latest) if p.startswith(prefix) and self._may_be_shown(p)
        ]
        lines = paths
        for depth in (prefix.count("/") + levels for levels in (3, 2, 1)):
            if len(lines) > _TREE_LINES:
                groups = Counter(_down_to(depth, path) for path in paths)
                lines = [f"{name} ({size:,} files)" if name.endswith("/") else name for name, size in groups.items()]
        more = [f"... and {len(lines) - _TREE_LINES:,} more"] if len(lines) > _TREE_LINES else []
        return "\n".join([*lines[:_TREE_LINES], *more]) or "(no files)"

    def diff(self, old: Snapshot, limit: int) -> str:
        """The change since `old`, within a limit. Each large file gets a fair share, so none crowds out the others."""
        new = self._state.work.latest
        changed = [change.path for change in self._history.changes(old, new)]
        shown = [path for path in changed if self._may_be_shown(path)]
        shown, left_out = shown[: limit // _SMALLEST_SHARE], shown[limit // _SMALLEST_SHARE :]
        patch = self._history.patch(old, new, "-p", only=shown).decode(errors="replace")
        files = re.split(
            r"^diff --git ", re.sub(r"^index \w+\.\.\w+.*\n", "", patch, flags=re.MULTILINE), flags=re.MULTILINE
        )[1:]
        parts = []
        for position, text in enumerate(sorted(files, key=len)):
            parts.append("diff " + clip(text, max(limit // (len(files) - position), _SMALLEST_SHARE)))
            limit -= len(parts[-1])
        if left_out:
            parts.append(f"[Also changed, not shown for lack of room: {some(left_out, 40)}]\n")
        if withheld := len(changed) - len(shown) - len(left_out):
            parts.append(f"[{withheld} more changed, which the user keeps from models]\n")
        return self.without_copies("".join(parts))

    def answer(self, request: str) -> str:
        verb, _, argument = request.strip("`* ").partition(" ")
        verb = verb.lower().strip("`:")
        argument = re.split(r"\s+[—–]\s", argument)[0].strip("`'\" ")
        answers = {
            "read_file": self._file,
            "diff": self._file_diff,
            "search": self._search,
            "list_files": lambda folder: self.tree(self._path(folder)),
            "check_output": self._check_output,
        }
        if verb not in answers or "\0" in argument:
            return f"That is not a request that can be answered. These can: {', '.join(answers)}."
        return self.without_copies(clip(answers[verb](argument), ITEM_LIMIT))

    def _path(self, text: str) -> str:
        for root in self._roots:
            text = text.removeprefix(root)
        path = posixpath.normpath(text.lstrip("/"))
        return "" if path == "." else path

    def _file(self, argument: str) -> str:
        span = re.search(r":(\d{1,9})-(\d{1,9})$", argument)
        path = self._path(argument[: span.start()] if span else argument)
        data = self._history.read(self._state.work.latest, path) if self._may_be_shown(path) else None
        if data is None:
            return "There is no such file, or the user keeps it from models."
        lines = data.decode(errors="replace").splitlines()
        return "\n".join(lines[max(int(span[1]) - 1, 0) : int(span[2])] if span else lines) or "(empty)"

    def _file_diff(self, argument: str) -> str:
        state = self._state
        path = self._path(argument)
        within = [
            p for p in state.work.changed if (not path or f"{p}/".startswith(f"{path}/")) and self._may_be_shown(p)
        ]
        return (
            self._history.patch(state.work.start, state.work.latest, "-p", only=within[:200]).decode(errors="replace")
            or "No change."
        )

    def _search(self, text: str) -> str:
        tree = self._state.work.latest.tree
        shown = [path for path in self._history.search(self._state.work.latest, text) if self._may_be_shown(path)][:20]
        lines = self._history.git("grep", "-nIF", "-e", text[:500], tree, "--", *shown) if shown else b""
        return lines.decode(errors="replace").replace(f"{tree}:", "") or "No match."

    def _check_output(self, number: str) -> str:
        state = self._state
        checks = {str(n): target.check for n, target in enumerate(state.protocol.targets, 1) if target.check}
        if number not in checks:
            return "That target has no check."
        return self.without_unseen([state.reviews.results[checks[number]].output])[0] or "(no output)"


def _down_to(depth: int, path: str) -> str:
    """The path itself if it is no deeper, or else its folder at that depth, with a slash."""
    parts = path.split("/")
    if len(parts) <= depth:
        return path
    return "/".join(parts[:depth]) + "/"
