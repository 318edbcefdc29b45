"""Reads the instructions for each role that works on an issue."""

from importlib.resources import files

from signoff.config.files import read_text
from signoff.config.home import Home
from signoff.core.errors import InputError

ROLES = ("researcher", "planner", "executor", "reviewer")


def read_roles(home: Home) -> dict[str, str]:
    """Each role's text: the user's file if there is one, and otherwise ours."""
    own = {file.name.casefold(): file for file in (home.prompts / "roles").glob("[!.]*") if file.name[-1] != "~"}
    names = [f"{role}.md" for role in ROLES]
    if unknown := sorted(own.keys() - set(names)):
        raise InputError(f"{own[unknown[0]]} is no role. The files are {', '.join(names)}.")
    texts = {}
    for role in ROLES:
        if file := own.get(f"{role}.md"):
            text = read_text(file)
        else:
            text = files("signoff.config.prompts").joinpath(f"roles/{role}.md").read_text("utf-8")
        texts[role] = text.replace("\r\n", "\n").strip()
    return texts
