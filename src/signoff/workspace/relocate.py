"""Makes a copy usable at its own path, where nothing can mount it at the workspace's."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from signoff.config.files import write_text

_NAME_THE_PROJECT = (
    "lib*/python*/site-packages/*.pth",
    "lib*/python*/site-packages/__editable__*.py",
    "Lib/site-packages/*.pth",
    "bin/*",
)


def variables_for(folder: Path, root: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """The environment for the copy in `folder`. Its own source comes before an editable install of `root`."""
    moved = {name: _moved(value, root, folder) for name, value in variables.items()}
    own = folder / "src" if (folder / "src").is_dir() else folder
    return moved | {"PYTHONPATH": os.pathsep.join(filter(None, [moved.get("PYTHONPATH"), str(own)]))}


def relocate_environments(folder: Path, old: Path) -> None:
    """Point the scripts and editable installs of the virtual environments in `folder` away from `old`."""
    for marker in folder.glob("*/pyvenv.cfg"):
        for file in (file for pattern in _NAME_THE_PROJECT for file in marker.parent.glob(pattern)):
            with suppress(OSError, UnicodeDecodeError):
                if not file.is_symlink() and file.stat().st_size < 100_000:
                    text = file.read_text(encoding="utf-8")
                    if (moved := _moved(text, old, folder)) != text:
                        write_text(file, moved)


def _moved(text: str, root: Path, folder: Path) -> str:
    return re.sub(rf"(?<![\w/.-]){re.escape(str(root))}(?![\w.-])", lambda _: str(folder), text)
