"""Snapshots, against each way in which git alone would lose or miss something."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from rig import picture

from signoff.core.errors import InputError
from signoff.providers.scripted.scratch_home import write_files
from signoff.workspace import workspace as module
from signoff.workspace.ignore import freeze_rules
from signoff.workspace.workspace import Workspace, usable_root

GIT = "git -c user.name=T -c user.email=t@example.invalid"


@pytest.fixture
def root(tmp_path, home):
    write_files(
        tmp_path / "work",
        {"a.txt": "one\n", "src/b.txt": "two\r\n", ".gitignore": ".env\ncache/\n*.log\n", ".env": "A=1"},
    )
    return tmp_path / "work"


def shell(root, command):
    subprocess.run(command, shell=True, cwd=root, check=True, capture_output=True)


def opened(home, root):
    workspace = Workspace(home, root, "run", freeze_rules(root))
    return workspace, workspace.snapshot()


def changed(workspace, old):
    return [change.path for change in workspace.history.changes(old, workspace.snapshot())]


COMMITTED = f"git init -q; git add -A; {GIT} commit -qm a"
CASES = {
    "nested repository": ("git init -q src", "echo x > src/b.txt", ["src/b.txt"]),
    "ignore rules dropped": ("true", ": > .gitignore", [".gitignore"]),
    "a folder that hides itself": ("true", "mkdir n; echo '*' > n/.gitignore; touch n/c", ["n/.gitignore", "n/c"]),
    "attributes": (
        "echo '* text=auto eol=lf ident' > .gitattributes; echo '$Id: x $' >> src/b.txt",
        "rm -r src",
        ["src/b.txt"],
    ),
    "assume unchanged": (f"{COMMITTED}; git update-index --assume-unchanged a.txt", "echo x > a.txt", ["a.txt"]),
    "same size and time": ("true", "cp -p a.txt ../t; echo two > a.txt; touch -r ../t a.txt", ["a.txt"]),
    "modes": ("chmod 600 a.txt; chmod 700 src", "rm -r src; chmod 664 a.txt", ["src/b.txt"]),
    "empty folders": ("mkdir -p e/f", "rm -r e; mkdir -p g/h", []),
    "ignored files": ("true", "rm .env; echo x > new.log", []),
    "tracked though ignored": (
        f"mkdir cache; touch cache/k; git init -q; git add -f cache; {COMMITTED}",
        "echo x > cache/k",
        ["cache/k"],
    ),
    "a file for a folder": (
        "true",
        "rm -r src a.txt; touch src; mkdir a.txt; touch a.txt/c",
        ["a.txt", "a.txt/c", "src", "src/b.txt"],
    ),
    "odd names": ("touch -- '-x *'", "rm -- '-x *'; touch \"$(printf 'a\\377\\nb')\"", ["-x *", "a\udcff\nb"]),
    "links": ("ln -s a.txt l", "rm l; ln -s src l", ["l"]),
    "a new package with bytecode": ("true", "mkdir -p n/__pycache__; touch n/m.py n/__pycache__/m.pyc", ["n/m.py"]),
}


@pytest.mark.parametrize("case", CASES)
def test_a_change_is_seen_and_can_be_reverted_exactly(home, root, case):
    setup, edit, expected = CASES[case]
    shell(root, setup)
    before = picture(root)
    workspace, start = opened(home, root)
    shell(root, edit)
    assert changed(workspace, start) == expected
    workspace.restore(workspace.snapshot(), start, lambda _: True)
    assert picture(root) == before
    assert workspace.snapshot() == start


def test_a_restore_does_not_write_through_a_link(home, root):
    write_files(root.parent, {"outside/b.txt": "theirs"})
    workspace, start = opened(home, root)
    shell(root, "rm -r src; ln -s ../outside src")
    workspace.restore(workspace.snapshot(), start, lambda path: path == "src/b.txt")
    assert ((root.parent / "outside/b.txt").read_text(), (root / "src/b.txt").read_bytes()) == ("theirs", b"two\r\n")


def test_a_file_that_cannot_be_stored_is_named_and_never_deleted(home, root, monkeypatch):
    monkeypatch.setattr(module, "FILE_LIMIT", 100)
    (root / "big").write_text("x" * 200)
    os.mkfifo(root / "pipe")
    workspace, start = opened(home, root)
    assert workspace.unstored == ["big"]
    (root / "big").write_text("small now")
    workspace.restore(workspace.snapshot(), start, lambda _: True)
    assert (root / "big").read_text() == "small now"


def test_the_users_git_settings_and_garbage_collection_do_not_reach_the_store(home, root, monkeypatch):
    shell(root, f"{COMMITTED}; git gc -q")
    write_files(home.config.parent, {".gitconfig": "[core]\nautocrlf = input\n", ".config/git/ignore": "*.txt\n"})
    monkeypatch.setenv("GIT_INDEX_FILE", str(root / ".git/index"))
    before = picture(root)
    workspace, start = opened(home, root)
    assert picture(root) == before
    shutil.rmtree(root / ".git")
    assert workspace.history.read(start, "src/b.txt") == b"two\r\n"
    assert workspace.history.read(start, "a.txt") == b"one\n"


def test_a_stale_lock_blocks_nothing(home, root):
    _, start = opened(home, root)
    [index] = home.scratch("run").glob("*.files")
    index.with_suffix(".files.lock").touch()
    assert opened(home, root)[1] == start


def test_rules_from_above_apply_in_a_subfolder_of_a_repository(home, root):
    shell(root, f"echo /src/out/ >> .gitignore; {COMMITTED}")
    workspace, start = opened(home, root / "src")
    shell(root, "mkdir src/out; touch src/out/x src/y.log src/z")
    assert changed(workspace, start) == ["z"]


def test_the_users_global_ignore_file_counts_in_a_repository(home, root):
    write_files(home.config.parent, {".gitconfig": "[core]\nexcludesFile = ~/ignore\n", "ignore": "*.private\n"})
    shell(root, "git init -q")
    workspace, start = opened(home, root)
    shell(root, "touch a.private b.public")
    assert changed(workspace, start) == ["b.public"]


@pytest.mark.parametrize("place", ["sub", "cache/sub"])
def test_a_submodule_has_its_own_rules_and_not_its_parents(home, root, place):
    write_files(root, {f"{place}/moon.log": "", f"{place}/.gitignore": "*.tmp\n"})
    shell(root / place, COMMITTED)
    shell(root, f"git init -q; git add -f {place}; {COMMITTED}")
    workspace, start = opened(home, root)
    shell(root / place, "echo x > moon.log; touch new.log a.tmp")
    assert changed(workspace, start) == [f"{place}/moon.log", f"{place}/new.log"]


def test_dropping_a_rule_admits_new_files_and_none_of_the_users(home, root):
    write_files(root, {"cache/mine": "", "mine.log": ""})
    workspace, start = opened(home, root)
    shell(root, ": > .gitignore; touch new.log; mkdir src/cache; touch src/cache/new")
    assert changed(workspace, start) == [".gitignore", "new.log", "src/cache/new"]


def test_ignored_folders_are_not_stored(home, root):
    write_files(root, {"cache/blob": "x", "node_modules/m/index.js": "x"})
    workspace, start = opened(home, root)
    listed = workspace.history.git("ls-tree", "-r", "--name-only", start.id).decode().split()
    assert listed == ["files/.gitignore", "files/a.txt", "files/src/b.txt", "manifest", "private/.env"]


@pytest.mark.parametrize("folder", ["/", "~", "~/..", "~/signoff", "~/missing"])
def test_some_folders_are_no_workspace(home, folder):
    with pytest.raises(InputError):
        usable_root(Path(folder), home)
