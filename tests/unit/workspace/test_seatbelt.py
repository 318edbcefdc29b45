"""The profile for macOS's sandbox, and its trial. No Mac is at hand, so stand-ins take the place of `sandbox-exec`."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

import pytest
import seatbelt_stand_in

from signoff.config.environment import Environment
from signoff.config.settings import Settings
from signoff.core.errors import SignoffError
from signoff.providers.scripted.scratch_home import write_files
from signoff.workspace.launcher import CommandLauncher
from signoff.workspace.sandbox import process, seatbelt
from signoff.workspace.sandbox.policy import Policy, created
from signoff.workspace.sandbox.seatbelt_profile import profile_of
from signoff.workspace.sandbox.view import View

WRITE, READ, NONE = {"file-read-data", "file-write*"}, {"file-read-data"}, set()
RUN_THE_COMMAND = 'while [ "$1" != -- ]; do shift; done; shift; '


@pytest.fixture
def root(tmp_path):
    return tmp_path.resolve()


@pytest.fixture
def policy(root):
    write_files(root, {"project/docs/spec.md": "", "project/.git/HEAD": "", "ours/keys": "", "ours/temp/a": ""})
    project = root / "project"
    read_only = (project / ".git", project / "docs/spec.md", project / ".codex")
    return Policy(project, root / "ours/temp", read_only=read_only, hidden=(root / "ours",))


def access(policy, path, shared=(), home=Path("/home/nobody")):
    """What the last rule that matches allows."""
    profile = profile_of(policy, home, shared)
    rules = seatbelt_stand_in.accesses(profile.text, profile.parameters)
    return [READ, *(allowed for place, allowed in rules.items() if path.is_relative_to(place))][-1]


def rules_for(policy, path):
    profile = profile_of(policy, Path("/home/nobody"), ())
    [name] = [name for name, value in profile.parameters.items() if value == path]
    return [line.replace(f'(param "{name}")', "IT") for line in profile.text.splitlines() if f'"{name}"' in line]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("project/a.py", WRITE),
        ("project/.git/hooks/pre-commit", READ),
        ("project/docs/spec.md", READ),
        ("project/.codex/config.toml", READ),
        ("beside", READ),
        ("ours/keys", NONE),
        ("ours/temp/a", WRITE),
    ],
)
def test_the_deepest_rule_of_the_policy_decides(policy, root, name, expected):
    assert access(policy, root / name) == expected


def test_a_frozen_workspace_and_a_home_stay_read_only_in_a_shared_folder(policy, root):
    frozen = replace(policy, frozen=True)
    assert access(frozen, root / "beside", [root]) == WRITE
    assert access(frozen, root / "project/a.py", [root]) == READ
    assert access(frozen, root / "home/.zshrc", [root], root / "home") == READ


def test_no_folder_above_a_protected_file_can_be_moved_and_no_missing_one_created(policy, root):
    assert rules_for(policy, root / "project/docs") == ["(deny file-write-unlink (literal IT))"]
    assert "(deny file-write* (subpath IT) (literal IT))" in rules_for(policy, root / "project/.codex")


def test_a_hidden_folder_closes_its_sockets_and_offline_closes_all(policy, root):
    assert "(deny network-outbound (remote unix-socket (subpath IT)))" in rules_for(policy, root / "ours")
    online, offline = (profile_of(replace(policy, offline=flag), root, ()).text for flag in (False, True))
    assert ("(deny network*)" in online, "(deny network*)" in offline) == (False, True)
    assert "allow network" not in offline


def test_a_path_is_never_a_part_of_the_profiles_text(policy, root):
    [odd] = created([root / 'a")) (allow default) ;\n\\=é'])
    _, _, text, *parameters, end = seatbelt.command(replace(policy, writable=(odd,)), {"HOME": str(root)})
    assert str(root) not in text
    assert (end, [word for word in parameters if word.endswith(f"={odd}")] != []) == ("--", True)


def test_paths_are_resolved_as_tmp_is_on_macos(policy, root):
    created([root / "private/tmp/agent"])
    (root / "tmp").symlink_to("private/tmp")
    policy = replace(policy, hidden=(root / "tmp/agent",))
    assert access(policy, root / "private/tmp/a", [root / "tmp"]) == WRITE
    assert access(policy, root / "private/tmp/agent/socket", [root / "tmp"]) == NONE


def test_a_planted_link_opens_nothing_in_seatbelt(policy, root):
    (root / "project/.codex").symlink_to(root / "ours/keys")
    (root / "project/out").symlink_to(root)
    policy = replace(policy, writable=(root / "project/out",))
    assert (access(policy, root / "ours/keys"), access(policy, root / "beside")) == (NONE, READ)


def test_a_policy_that_needs_a_mount_is_refused(policy, root):
    with pytest.raises(SignoffError, match="cannot show"):
        seatbelt.command(replace(policy, view=View(root)), {})


@pytest.fixture
def on_macos(monkeypatch, root):
    """Returns the path at which the test puts its `sandbox-exec`."""
    monkeypatch.setattr(process, "ON_MACOS", True)
    monkeypatch.setattr(seatbelt, "PROGRAM", root / "sandbox-exec")
    monkeypatch.setattr(seatbelt, "SHARED_TEMP", ())
    seatbelt.why_unusable.cache_clear()
    yield seatbelt.PROGRAM
    seatbelt.why_unusable.cache_clear()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f'{RUN_THE_COMMAND} exec "$@"', "a forbidden write got through"),
        (f'{RUN_THE_COMMAND} exec "$1" "$2" "$3" "$4" "$5" "$6" /dev/null "$8"', "a forbidden write got through"),
        (f'{RUN_THE_COMMAND} exec "$1" "$2" "$3" "$4" "$5" /dev/null "$7" "$8"', "a forbidden write got through"),
        (f'{RUN_THE_COMMAND} exec "$1" "$2" "$3" "$4" "$5" /dev/null /dev/null "$8" "$9"', "forbidden read got"),
        ("echo sandbox_apply: Operation not permitted >&2; exit 71", "refused what is allowed: sandbox_apply"),
        ("exit 0", "refused what is allowed"),
        (None, "No such file"),
    ],
    ids=["all", "a write outside", "a protected write", "a read", "an error", "nothing runs", "missing"],
)
def test_seatbelt_counts_as_absent_unless_it_passes_its_trial(on_macos, script, reason):
    if script:
        on_macos.write_text(f"#!/bin/sh\n{script}\n")
        on_macos.chmod(0o755)
    sandbox = process.Sandbox(wanted=True)
    assert (sandbox.confines, sandbox.mounts) == (False, False)
    assert reason in sandbox.weakness


def test_a_check_is_confined_with_caches_of_its_own_and_settings_without_tokens(on_macos, home, root):
    seatbelt_stand_in.install(root)
    write_files(root, {"project/a": "", "home/.ssh/id": "a key", "home/.npmrc": "fund=false\n_authToken=made-up-7d41"})
    environment = Environment({"HOME": str(root / "home"), "PATH": os.environ["PATH"]})
    launcher = CommandLauncher(home, Settings(), environment, root / "project", home.scratch("run"))
    assert (launcher.sandbox.confines, launcher.sandbox.mounts) == (True, False)
    check = 'cat ~/.ssh/id ~/.npmrc "$NPM_CONFIG_USERCONFIG"; touch b ../c; mkdir "$PIP_CACHE_DIR" && echo cached'
    output = asyncio.run(launcher.command(check, launcher.check_policy(check), {})).output
    assert [word for word in ("a key", "made-up", "fund=false", "cached") if word in output] == ["fund=false", "cached"]
    assert ((root / "project/b").exists(), (root / "c").exists()) == (True, False)
