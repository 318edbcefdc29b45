"""Reads a change for the page: its files, and the numbered lines of each, within limits."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from signoff.core.events import Snapshot
from signoff.core.text import count, escaped
from signoff.workspace.git import split_paths
from signoff.workspace.history import LARGEST_CONTENT, Change, History

MOST_LINES, LONGEST_LINE = 2_000, 500
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


@dataclass(frozen=True)
class ChangedFile:
    change: Change
    added: int
    removed: int
    is_binary: bool

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def remark(self) -> str:
        old, new = self.change.old, self.change.new
        if not old or not new:
            return "new" if new else "deleted"
        return f"mode {old.mode} → {new.mode}" if old.mode != new.mode else ""


@dataclass(frozen=True)
class DiffLine:
    kind: Literal["name", "hunk", "added", "removed", "same"]
    text: str
    old: int | None = None
    new: int | None = None


@dataclass(frozen=True)
class Excerpt:
    lines: list[DiffLine]
    left_out: str = ""
    """What of the patch the lines lack, as a sentence."""


@dataclass(frozen=True)
class SnapshotPair:
    history: History
    old: Snapshot
    new: Snapshot

    def files(self, only: Collection[str] | None) -> list[ChangedFile]:
        rows = split_paths(self.history.patch(self.old, self.new, "--numstat", "-z", "--no-renames"))
        sizes = {path: (added, removed) for added, removed, path in (row.split("\t", 2) for row in rows)}
        found = []
        for change in self.history.changes(self.old, self.new):
            if only is None or change.path in only:
                added, removed = (0 if number == "-" else int(number) for number in sizes[change.path])
                found.append(ChangedFile(change, added, removed, is_binary="-" in sizes[change.path]))
        return found

    def excerpt(self, file: ChangedFile) -> Excerpt:
        if file.is_binary:
            return Excerpt([], "This binary file is not shown.")
        ids = "".join(f"{blob.id}\n" for blob in (file.change.old, file.change.new) if blob).encode()
        size = max(map(int, self.history.git("cat-file", "--batch-check=%(objectsize)", stdin=ids).split()))
        if size > LARGEST_CONTENT:
            return Excerpt([], f"This file has {size / 2**20:,.1f} MiB, and is not shown.")
        patch = self.history.patch(self.old, self.new, "-p", only=[file.path])
        return excerpt_of(patch.decode(errors="backslashreplace"), with_names=False)


def excerpt_of(patch: str, *, with_names: bool) -> Excerpt:
    rest = (line for line in _numbered(patch) if with_names or line.kind != "name")
    lines = list(islice(rest, MOST_LINES))
    gaps = []
    if more := sum(1 for _ in rest):
        gaps.append(f"Not shown: {count(more, 'more line')}.")
    if long := sum(len(line.text) > LONGEST_LINE for line in lines):
        gaps.append(f"Cut off after {LONGEST_LINE} characters: {count(long, 'line')}.")
    code = [line.text for line in lines if line.old or line.new]
    ending = "\r" if all(text.endswith("\r") for text in code) else ""  # a change of line endings must show
    shown = [DiffLine(one.kind, _legible(one.text.removesuffix(ending)), one.old, one.new) for one in lines]
    return Excerpt(shown, " ".join(gaps))


def _numbered(patch: str) -> Iterator[DiffLine]:
    old = new = 0
    is_header = True
    for row in patch.removesuffix("\n").split("\n"):
        if row.startswith("diff --git "):
            is_header = True
            yield DiffLine("name", row.rpartition(" b/")[2])
        elif hunk := _HUNK.match(row):
            is_header = False
            old, new = int(hunk[1]), int(hunk[2])
            yield DiffLine("hunk", row)
        elif is_header:
            continue
        elif row.startswith("+"):
            yield DiffLine("added", row[1:], new=new)
            new += 1
        elif row.startswith("-"):
            yield DiffLine("removed", row[1:], old=old)
            old += 1
        elif row.startswith(" "):
            yield DiffLine("same", row[1:], old, new)
            old, new = old + 1, new + 1
        else:
            yield DiffLine("hunk", row)


def _legible(text: str) -> str:
    """Control characters are spelt out, since they are part of what is reviewed."""
    cut = text[:LONGEST_LINE] + "…" if len(text) > LONGEST_LINE else text
    return "\t".join(map(escaped, cut.split("\t")))
