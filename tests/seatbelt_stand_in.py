"""Stands in for macOS's `sandbox-exec` on Linux: it reads a profile's rules for files, and has bubblewrap keep them."""

import os
import re
import shutil
import sys

RULE = re.compile(r'^\((allow|deny) ([\w* -]+) \(subpath \(param "(\w+)"\)\)', re.MULTILINE)


def accesses(text, parameters):
    """What is allowed below each path, in the order of the rules."""
    allowed = {}
    for verdict, operations, name in RULE.findall(text):
        before = allowed.pop(str(parameters[name]), set())
        change = set(operations.split())
        allowed[str(parameters[name])] = before | change if verdict == "allow" else before - change
    return allowed


def install(folder):
    program = folder / "sandbox-exec"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "{__file__}" "{shutil.which("bwrap")}" "$@"\n')
    program.chmod(0o755)
    return program


def main(bubblewrap, _, text, *arguments):
    end = arguments.index("--")
    parameters = dict(argument.removeprefix("-D").split("=", 1) for argument in arguments[:end])
    mounts, closed = [], []
    for path, allowed in accesses(text, parameters).items():
        if not os.path.exists(path):
            continue
        if allowed:
            mounts += ["--bind" if "file-write*" in allowed else "--ro-bind", path, path]
        elif os.path.isdir(path):
            mounts += ["--tmpfs", path]
            closed += ["--remount-ro", path]
        else:
            mounts += ["--ro-bind", os.devnull, path]  # a device that is mounted this way cannot be opened
    base = ["--ro-bind", "/", "/", "--dev", "/dev", "--cap-drop", "ALL"]
    os.execv(bubblewrap, [bubblewrap, *base, *mounts, *closed, *arguments[end:]])


if __name__ == "__main__":
    main(*sys.argv[1:])
