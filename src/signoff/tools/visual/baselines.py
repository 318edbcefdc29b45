"""The screenshots that show how the app should look."""

from pathlib import Path

from signoff.core.errors import InputError
from signoff.tools.visual.plan import Plan, Shot
from signoff.workspace.ignore import BASELINES


def folder(plan: Plan) -> Path:
    return plan.root / BASELINES


def read_all(plan: Plan) -> dict[str, bytes]:
    """Read the baselines. Call this before the app starts, since its code could replace them."""
    files = {shot.name: _file(plan, shot) for shot in plan.shots}
    return {name: file.read_bytes() for name, file in files.items() if file.is_file()}


def write(plan: Plan, shot: Shot, png: bytes) -> None:
    file = _file(plan, shot)
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(png)


def _file(plan: Plan, shot: Shot) -> Path:
    file = folder(plan) / f"{shot.name}.png"
    for path in (file.parent, file):
        if path.is_symlink():  # it would lead a write out of the folder, and a read past the exam
            raise InputError(f"{path} is a link. Baselines must be real files, in a real folder.")
    return file
