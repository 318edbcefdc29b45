"""Reads stored snapshots. It never touches the workspace, which may even be gone.

A snapshot is a git tree with three entries: `files`, `private` (small ignored files) and `manifest`.
"""

import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.config.home import Home
from signoff.core.events import Snapshot
from signoff.core.text import digest
from signoff.workspace.git import Git, GitError, split_paths


@dataclass(frozen=True)
class Manifest:
    """What a git tree cannot hold."""

    umask: int
    modes: dict[str, int] = field(default_factory=dict)
    empty_folders: list[str] = field(default_factory=list)
    unstored: list[str] = field(default_factory=list)
    """Files and folders that were there, but unreadable or too large. A restore leaves them alone."""
    ignored_folders: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Blob:
    mode: str
    id: str


@dataclass(frozen=True)
class Change:
    path: str
    old: Blob | None
    new: Blob | None


Edits = Mapping[str, Blob | None]
"""Files to write, and with None to remove."""
LARGEST_CONTENT = 1024 * 1024


class History:
    def __init__(self, home: Home, workspace: Path) -> None:
        self.git = Git(home.snapshots / digest(os.path.normcase(workspace)))

    def save(self, run: str, files: str, private: str, manifest: Manifest) -> Snapshot:
        blob = self.git.object_id(
            "hash-object", "-w", "--stdin", stdin=json.dumps(asdict(manifest), sort_keys=True).encode()
        )
        entries = f"040000 tree {files}\tfiles\n100644 blob {blob}\tmanifest\n040000 tree {private}\tprivate\n"
        snapshot = Snapshot(id=self.git.object_id("mktree", stdin=entries.encode()), tree=files)
        self.git.keep(run, snapshot.id)
        return snapshot

    def find(self, run: str, prefix: str) -> Snapshot | None:
        """Any snapshot that a run has kept, by the start of its id."""
        ids = [ref.name for ref in (self.git.folder / "refs/runs" / run).glob("*") if ref.name.startswith(prefix)]
        return Snapshot(id=ids[0], tree=self.git.object_id("rev-parse", f"{ids[0]}:files")) if len(ids) == 1 else None

    def pack(self, snapshot: Snapshot, known: Sequence[Snapshot]) -> bytes:
        wanted = "".join([f"{snapshot.id}\n", *(f"^{other.id}\n" for other in known)])
        objects = self.git("rev-list", "--objects", "--no-object-names", "--stdin", stdin=wanted.encode())
        return self.git("pack-objects", "-q", "--stdout", stdin=objects)

    def unpack(self, run: str, snapshot: str, pack: bytes) -> None:
        self.git("index-pack", "--stdin", stdin=pack)
        self.git.keep(run, snapshot)

    def take_from(self, other: "History", blobs: Iterable[Blob]) -> None:
        """Copy the contents of files from another store."""
        pack = other.git("pack-objects", "-q", "--stdout", stdin="".join(f"{blob.id}\n" for blob in blobs).encode())
        self.git("unpack-objects", "-q", stdin=pack)

    def holds(self, run: str, snapshot: str) -> bool:
        return (self.git.folder / "refs/runs" / run / snapshot).exists()

    def manifest(self, snapshot: Snapshot) -> Manifest:
        return Manifest(**json.loads(self.git("cat-file", "blob", f"{snapshot.id}:manifest")))

    def paths(self, snapshot: Snapshot) -> list[str]:
        return split_paths(self.git("ls-tree", "-r", "-z", "--name-only", snapshot.tree))

    def ignored_paths(self, snapshot: Snapshot) -> set[str]:
        return set(split_paths(self.git("ls-tree", "-r", "-z", "--name-only", f"{snapshot.id}:private")))

    def blobs(self, snapshot: Snapshot) -> dict[str, Blob]:
        return listed_blobs(self.git("ls-tree", "-r", "-z", snapshot.tree))

    def blob(self, snapshot: Snapshot, path: str) -> Blob | None:
        """The file at this path in a snapshot, ignored or not."""
        listed = self.git("ls-tree", "-z", snapshot.id, "--", f"files/{path}", f"private/{path}")
        entries = (entry.split()[:3] for entry in split_paths(listed))
        return next((Blob(mode, name) for mode, kind, name in entries if kind == "blob"), None)

    def content(self, blob: Blob) -> bytes:
        return self.git("cat-file", "blob", blob.id)

    def contents(self, blobs: Mapping[str, Blob]) -> dict[str, bytes]:
        """The bytes of those files that are small enough to be source, or a test's data."""
        ids = "".join(f"{blob.id}\n" for blob in blobs.values()).encode()
        sizes = self.git("cat-file", "--batch-check=%(objectsize)", stdin=ids).split()
        small = {path: int(size) for path, size in zip(blobs, sizes, strict=True) if int(size) <= LARGEST_CONTENT}
        stream = BytesIO(
            self.git("cat-file", "--batch", stdin="".join(f"{blobs[path].id}\n" for path in small).encode())
        )
        return {path: stream.readline() and stream.read(size + 1)[:-1] for path, size in small.items()}

    def store(self, data: bytes, mode: str = "100644") -> Blob:
        return Blob(mode, self.git.object_id("hash-object", "-w", "--stdin", stdin=data))

    def search(self, snapshot: Snapshot, text: str) -> list[str]:
        """The text files that hold the first line of `text`."""
        line = next(iter(text.replace("\0", "\n").split("\n")))[:500].encode(errors="replace").decode()
        try:
            found = self.git("grep", "-lzIF", "-e", line, snapshot.tree) if line else b""
        except GitError:  # which is how git says that nothing matches
            return []
        return [name.partition(":")[2] for name in split_paths(found)]

    def edited(self, run: str, base: Snapshot, edits: Edits, manifest: Manifest | None = None) -> Snapshot:
        with TemporaryDirectory(dir=self.git.folder) as scratch:
            index = Path(scratch, "index")
            self.git("read-tree", base.tree, index=index)
            self.git("update-index", "-z", "--replace", "--index-info", stdin=_index_lines(edits), index=index)
            files = self.git.object_id("write-tree", index=index)
        private = self.git.object_id("rev-parse", f"{base.id}:private")
        return self.save(run, files, private, manifest or self.manifest(base))

    def read(self, snapshot: Snapshot, path: str) -> bytes | None:
        """The bytes of a file that is not ignored, or None if the snapshot has none."""
        try:
            return self.git("cat-file", "blob", f"{snapshot.tree}:{path}")
        except (GitError, ValueError):
            return None

    def changes(self, old: Snapshot, new: Snapshot) -> list[Change]:
        """Files that are not ignored, by path."""
        return self._changes(old.tree, new.tree)

    def all_changes(self, old: Snapshot, new: Snapshot) -> list[Change]:
        """The changes between two snapshots, ignored files too. A change of mode alone comes with no blobs."""
        entries = self._changes(old.id, new.id)
        changes = {
            path: Change(path, entry.old, entry.new) for entry in entries if (path := entry.path.partition("/")[2])
        }
        if any(entry.path == "manifest" for entry in entries):
            a = self.manifest(old)
            b = self.manifest(new)
            other = {path for path, _ in a.modes.items() ^ b.modes.items()} | {*a.empty_folders} ^ {*b.empty_folders}
            changes = {path: Change(path, None, None) for path in other} | changes
        return [changes[path] for path in sorted(changes)]

    def _changes(self, old: str, new: str) -> list[Change]:
        fields = split_paths(self.git("diff-tree", "-r", "-z", "--no-renames", old, new)) if old != new else []
        changes = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, status = header.removeprefix(":").split()
            before = Blob(old_mode, old_id)
            after = Blob(new_mode, new_id)
            changes.append(Change(path, None if status == "A" else before, None if status == "D" else after))
        return sorted(changes, key=lambda change: change.path)

    def patch(self, old: Snapshot, new: Snapshot, *options: str, only: Collection[str] | None = None) -> bytes:
        if only is None:
            return self.git("diff-tree", "-r", *options, old.tree, new.tree)
        paths = sorted(only)  # in batches, because a command line has a limit
        batches = (paths[start : start + 200] for start in range(0, len(paths), 200))
        return b"".join(self.git("diff-tree", "-r", *options, old.tree, new.tree, "--", *batch) for batch in batches)

    def size(self, old: Snapshot, new: Snapshot) -> int:
        """Lines added and removed. A binary or empty file counts as one."""
        rows = (row.split("\t")[:2] for row in split_paths(self.patch(old, new, "--numstat", "-z", "--no-renames")))
        return sum(max(1, sum(int(number) for number in row if number.isdecimal())) for row in rows)

    def write_files(self, blobs: dict[str, Blob], folder: Path) -> None:
        """Write files into a folder. Git does it, since it never follows a symbolic link that stands in the way."""
        with TemporaryDirectory(dir=self.git.folder) as scratch:
            index = Path(scratch, "index")
            self.git("update-index", "-z", "--index-info", stdin=_index_lines(blobs), index=index, at=folder)
            self.git("checkout-index", "--all", "--force", index=index, at=folder)

    def write_tree(self, snapshot: Snapshot, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.git.folder) as scratch:
            index = Path(scratch, "index")
            self.git("read-tree", snapshot.tree, index=index, at=folder)
            self.git("checkout-index", "--all", "--force", index=index, at=folder)


def listed_blobs(listing: bytes) -> dict[str, Blob]:
    """Read the output of `git ls-tree -z`."""
    entries = (entry.split("\t", 1) for entry in split_paths(listing))
    return {path: Blob(*header.split()[::2]) for header, path in entries}


def _index_lines(edits: Edits) -> bytes:
    entries = ((blob or Blob("0", "0" * 40), path) for path, blob in edits.items())
    return b"".join(f"{blob.mode} {blob.id}\t".encode() + os.fsencode(path) + b"\0" for blob, path in entries)
