"""Reads and writes the files that users edit, and removes the folders that are ours."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from signoff.core.errors import InputError

SIZE_LIMIT = 1024 * 1024


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > SIZE_LIMIT:
        raise InputError(f"{path} is larger than the size limit of 1 MB.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text (line {line}). Save it with the UTF-8 encoding.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it holds NUL bytes. Save it with the UTF-8 encoding.")
    return text


def peek(file: Path) -> str:
    """A project's file as text, whatever its encoding. It is empty if the file is missing."""
    try:
        return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    except OSError:
        return ""


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    """The file is whole at every moment. A link in its place is replaced, and not followed."""
    draft = path.with_name(f".{path.name}.{token_hex(4)}")
    try:
        draft.touch(0o600 if private else 0o666, exist_ok=False)
        draft.write_text(text, encoding="utf-8", errors="replace", newline="")
        if path.is_file() and not private:
            shutil.copymode(path, draft)
        os.replace(draft, path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def save_in(root: Path, file: Path, text: str) -> None:
    """Write a project's file. It keeps its line endings, and its link if that stays in the project."""
    if not (real := file.resolve()).is_relative_to(root):
        raise InputError(f"{file} is a link to {real}, outside the project. Edit that file yourself.")
    write_text(real, text.replace("\n", "\r\n") if real.is_file() and b"\r\n" in real.read_bytes() else text)


def remove_folder(folder: Path) -> None:
    """Removes as much as it can, and follows no link.

    Git and Go leave read-only files and folders, and an overlay leaves folders that not even their owner may list.
    """
    shutil.rmtree(folder, ignore_errors=True)
    if not os.path.isdir(folder) or folder.is_symlink():
        return
    _make_removable(folder)
    for parent, folders, files in os.walk(folder):  # it enters a folder only after this has opened it
        # Only Windows minds a file's mode. Elsewhere it is left alone, since a hard link shares it with another file.
        for name in folders + files if os.name == "nt" else folders:
            _make_removable(Path(parent, name))
    shutil.rmtree(folder, ignore_errors=True)


def _make_removable(path: Path) -> None:
    with suppress(OSError):
        if not path.is_symlink():
            path.chmod(stat.S_IRWXU)
