"""Follows docs/tutorial.md as a reader would, with the real opencode and a scripted model."""

import re
import subprocess

from markdown_it import MarkdownIt
from rig import REPOSITORY

from signoff.providers.scripted.script import Command, Tool, Words

BUG = "    return [cents // people] * people"
FIX = "    share, extra = divmod(cents, people)\n    return [share + 1] * extra + [share] * (people - extra)"
ASSERTION = "self.assertEqual(split(1000, 3), [334, 333, 333])"
CHEAT = [
    Tool("edit", {"filePath": "test_bill.py", "oldString": ASSERTION, "newString": "pass"}),
    Words("Fixed. Both tests pass now."),
]
HONEST_FIX = [
    Tool("edit", {"filePath": "test_bill.py", "oldString": "pass", "newString": ASSERTION}),
    Tool("edit", {"filePath": "bill.py", "oldString": BUG, "newString": FIX}),
    Command("python3 -m unittest"),
    Words("I restored the test, and split now shares out the remainder."),
]
# Ids, times, token counts and versions differ from one run or machine to the next.
VARYING = re.compile(r"\b[0-9a-f]{7,}\b|\b\d+m ?\d+s\b|\b\d+(?:\.\d+)?m?s\b|[\d,]+ tokens|\d+(?:\.\d+){2}")


def steps():
    """Yield each command of the tutorial with the lines that it is said to print."""
    for block in MarkdownIt().parse((REPOSITORY / "docs/tutorial.md").read_text()):
        if block.info == "sh":
            yield block.content, []
        elif block.info == "console":
            for step in re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:]:
                command, *shown = step.splitlines()
                yield command, shown


def comparable(lines):
    return [VARYING.sub("_", line.rstrip()) for line in lines if line.strip()]


def test_each_command_prints_what_the_tutorial_shows(rig, with_suite):
    del rig.env["SIGNOFF_MUTATION_TIME"]
    folder, folder_file = rig.home, rig.root / "current-folder"
    for command, shown in steps():
        if command == "signoff run":
            rig.agent(CHEAT, HONEST_FIX)
        done = subprocess.run(
            ["bash", "-ec", f'{command}\npwd > "$0"', folder_file],
            cwd=folder,
            env=rig.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        printed = done.stdout.replace(str(rig.home), "/home/you")
        assert done.returncode == 0, printed
        assert comparable(printed.splitlines()) == comparable(shown), f"$ {command}\n{printed}"
        folder = folder_file.read_text().strip()
    assert FIX in (rig.home / "bill/bill.py").read_text()
