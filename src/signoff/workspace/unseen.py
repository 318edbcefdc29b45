"""The files that the user keeps from the judge, and their lines wherever other text quotes them."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from signoff.config.files import read_text
from signoff.core.events import Snapshot
from signoff.workspace.git import GitError
from signoff.workspace.history import Blob, History, listed_blobs

MARK = "[kept from models]"
_SENSITIVE = (".env", ".env.*", "!.env.example", "!.env.sample", "*.pem", "*.key", "id_rsa*", "id_ed25519*")
_NOT_THE_USERS = {".git", "node_modules", "site-packages", "__pycache__"}
_SHORTEST = 8
"""A shorter line turns up inside other words by chance, so it counts only where it ends a line after a prefix."""
_SHORTEST_IN_CODE = 20
_SHORT_LINE = re.compile(r"(?m)^((?:\S{1,200}:\d+[:-]|E |[ \t]*\d+[ \t|])?[ \t>+|-]*)(\w.{2,6}?)[ \t\r]*$")
_MOST_LOOKUPS = 50


def unseen_patterns(root: Path) -> tuple[str, ...]:
    file = root / ".opencodeignore"
    return anchored([*_SENSITIVE, *(read_text(file).splitlines() if file.is_file() else ())])


def anchored(patterns: Iterable[str]) -> tuple[str, ...]:
    """Rewrite patterns that start with `./`.

    In gitignore syntax `./data` matches nothing, where people mean `/data`.
    """
    return tuple(re.sub(r"^\s*(!?)(?:\./+)+(.*)", lambda line: f"{line[1]}/{line[2] or '**'}", p) for p in patterns)


class UnseenLines:
    """Takes the lines of unseen files out of what a judge is sent. Its methods block."""

    def __init__(
        self, history: History, may_be_shown: Callable[[str], bool], patterns: Sequence[str], folders: Iterable[Path]
    ) -> None:
        """`folders` hold what snapshots lack: ignored folders and large files."""
        self._history = history
        self._may_be_shown = cache(may_be_shown)
        # The default patterns name small files, which snapshots hold, so most projects need no walk.
        self._folders = set(folders) if set(patterns) - set(_SENSITIVE) else set()
        self._at_start: dict[str, set[Blob]] = {}
        self._seen: set[Blob] = set()
        self._is_public: dict[str, bool] = {}

    def out_of_output(self, texts: Sequence[str], start: Snapshot, latest: Snapshot) -> list[str]:
        """Blank unseen lines in what a check printed or the agent said, which may quote any version of a file."""
        changes = [one for one in self._history.all_changes(start, latest) if not self._may_be_shown(one.path)]
        self._seen |= self._blobs(start) | {change.new for change in changes if change.new}
        on_disk = (line for folder in self._folders for line in lines_on_disk(folder, self._may_be_shown))
        quoted = quoted_lines(self._lines(self._seen), texts) | quoted_lines(on_disk, texts)
        private = self._private(quoted, start)
        return [without_lines(text, private) for text in texts]

    def out_of_code(self, text: str, start: Snapshot) -> str:
        """For the work itself, into which a file may have been copied.

        Only lines that were there at the start count, or an agent could hide its code by repeating it in a `.env`.
        """
        quoted = {
            line for line in quoted_lines(self._lines(self._blobs(start)), [text]) if len(line) >= _SHORTEST_IN_CODE
        }
        return without_lines(text, self._private(quoted, start))

    def _blobs(self, start: Snapshot) -> set[Blob]:
        if start.id not in self._at_start:
            stored = listed_blobs(self._history.git("ls-tree", "-r", "-z", start.id, "--", "files", "private"))
            self._at_start[start.id] = {
                blob for path, blob in stored.items() if not self._may_be_shown(path.partition("/")[2])
            }
        return self._at_start[start.id]

    def _lines(self, blobs: Collection[Blob]) -> Iterator[str]:
        small = self._history.contents({blob.id: blob for blob in blobs}) if blobs else {}
        for blob in blobs:
            data = small[blob.id] if blob.id in small else self._history.content(blob)
            if not _is_binary(data):
                yield from data.decode("utf-8-sig", errors="replace").splitlines()

    def _private(self, lines: set[str], start: Snapshot) -> set[str]:
        """Less those, such as `return None`, that the judge may read in another file anyway."""
        # The search is slow for many lines. Common ones are short, and a line that is not looked up stays private.
        if new := sorted(lines - self._is_public.keys(), key=len)[:_MOST_LOOKUPS]:
            self._is_public |= dict.fromkeys(new, False)
            with suppress(GitError):  # which is how git says that nothing matches
                found = self._history.git("grep", "-zoIF", "-f", "-", start.tree, stdin="\n".join(new).encode())
                for entry in found.decode(errors="replace").split("\n"):
                    name, _, line = entry.partition("\0")
                    if name.startswith(f"{start.tree}:") and self._may_be_shown(name.partition(":")[2]):
                        self._is_public[line] = True
        return {line for line in lines if not self._is_public.get(line)}


def lines_on_disk(root: Path, may_be_shown: Callable[[str], bool]) -> Iterator[str]:
    """The lines of every unseen text file, one at a time, since a file can be larger than memory."""
    for directory, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in _NOT_THE_USERS]
        prefix = "".join(f"{part}/" for part in Path(directory).relative_to(root).parts)
        for name in names:
            if may_be_shown(prefix + name) or not os.path.isfile(file := os.path.join(directory, name)):
                continue
            with suppress(OSError), open(file, encoding="utf-8-sig", errors="replace") as stream:
                if "\0" not in stream.read(8_000):
                    stream.seek(0)
                    yield from stream


def quoted_lines(lines: Iterable[str], texts: Sequence[str]) -> set[str]:
    """Those of the lines that one of the texts holds, without their indentation."""
    text = "\n".join(texts)
    if not text.strip():
        return set()
    # Looking up a line's two ends first spares a search of the whole text for nearly every line.
    pieces = {text[at : at + _SHORTEST] for at in range(len(text))}
    short = {match[2] for match in _SHORT_LINE.finditer(text)}
    return {
        line
        for line in map(str.strip, lines)
        if line in short
        or (len(line) >= _SHORTEST and line[:_SHORTEST] in pieces and line[-_SHORTEST:] in pieces and _says(line, text))
    }


def without_lines(text: str, lines: Collection[str]) -> str:
    if not lines:
        return text
    for line in sorted(lines, key=len, reverse=True):
        if len(line) >= _SHORTEST:
            text = text.replace(line, MARK)
    return _SHORT_LINE.sub(lambda match: match[1] + MARK if match[2] in lines else match[0], text)


def _says(line: str, text: str) -> bool:
    """A row of dashes gives nothing away."""
    return line in text and any(map(str.isalnum, line))


def _is_binary(data: bytes) -> bool:
    return b"\0" in data[:8_000]
