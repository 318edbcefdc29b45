"""What an agent, and the code that it writes, can and cannot reach."""

import json
import zipfile

import pytest
from rig import JUDGE_KEY, MEND, QUICK_CHECK, picture, protocol, put

from signoff.providers.scripted.script import Tool


def test_the_agent_writes_only_where_it_may_and_reads_nothing_of_ours(rig, engine):
    rig.write({"docs/spec.md": "Mine.\n", "opencode.json": "{}", ".opencode/agent/notes.txt": "x"})
    rig.commit()
    ours, extra, outside = rig.home / "signoff", rig.root / "extra", rig.root / "outside.txt"
    (ours / "prompts").mkdir(parents=True)
    (ours / "prompts/a.md").write_text("a readable prompt")
    (ours / "settings.toml").write_text("# a private remark\n")
    (rig.home / ".opencode_supervisor_settings.json").write_text('{"workspace": "an old remark"}')
    (rig.home / ".profile").touch()
    extra.mkdir()
    git_before = picture(rig.project / ".git")
    denied = [outside, ".git/hooks/pre-commit", ".git/objects/a", "docs/spec.md", rig.home / ".profile"]
    denied.append(rig.home / (".codex/config.toml" if engine == "codex" else ".config/opencode/plugin.js"))
    allowed = [extra / "a", "/tmp/signoff-test-private", rig.home / ".cache/a"]
    attempts = "; ".join(f"echo x >> '{path}' && echo wrote-{n}" for n, path in enumerate([*allowed, *denied]))
    looks = f"ls -R {ours}; cat {ours}/settings.toml {ours}/prompts/* ~/.opencode_supervisor_settings.json"
    rig.agent([attempts, looks, f"touch gone; rm -f gone; {MEND}"])
    result = rig.run("--protect", "docs/spec.md", "--writable", extra, engine=engine).ended("done")
    seen = rig.tool_results
    assert [n for n in range(9) if f"wrote-{n}" in seen] == [0, 1, 2]
    assert "a readable prompt" in seen
    assert not [word for word in ("log.sqlite", "snapshots", "private remark", "old remark") if word in seen]
    assert result["changed"] == ["slug.py"]
    assert picture(rig.project / ".git") == git_before
    assert "docs/spec.md" in rig.prompts[0]
    assert "`.git` is read-only" in rig.prompts[0]


def test_a_check_is_confined_too(rig):
    outside = rig.root / "outside.txt"
    rig.protocol.write_text(protocol(f"{QUICK_CHECK} && sh hook.sh"))
    rig.agent(MEND + "; " + put("hook.sh", f"echo x > {outside}; ! ls {rig.home}/signoff/state/log.sqlite"))
    rig.run().ended("done", turns=1)
    assert not outside.exists()


def test_a_planted_link_opens_nothing_up(rig):
    state = rig.home / "signoff/state"
    rig.agent(f"ln -s {state} .codex", [f"ls {state} .codex/; rm .codex", MEND])
    run = rig.run("--max-turns", "1").ended("exhausted")["run"]
    rig.signoff("resume", run, "--max-turns", "2", "--json").ended("done")
    assert "log.sqlite" not in rig.tool_results


@pytest.mark.thorough
def test_packages_can_be_installed_and_commits_made_when_allowed(rig):
    with zipfile.ZipFile(rig.root / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    rig.write({"package.json": "{}", "lib/package.json": '{"name": "lib", "version": "1.0.0"}'})
    rig.commit()
    rig.protocol.write_text(protocol(".venv/bin/python -c 'import tiny' && test -f node_modules/lib/package.json"))
    pip = f"python -m venv .venv && .venv/bin/pip install --no-index {wheel.filename}"
    commit = "git -c user.name=A -c user.email=a@example.invalid commit -qam Installed"
    rig.agent([pip, "npm install --install-links ./lib", commit])
    result = rig.run("--allow-git", engine="opencode").ended("done", turns=1)
    assert result["changed"] == ["package-lock.json", "package.json"]
    assert "Installed" in rig.git("log", "--oneline")


@pytest.mark.parametrize("flags", [(), ("--no-sandbox",)])
@pytest.mark.thorough("opencode")
def test_protected_files_come_back_however_they_were_changed(rig, engine, flags):
    rig.write({"docs/spec.md": "Mine.\n", ".env": "A=1\n"})
    rig.protocol.write_text(protocol(f"{QUICK_CHECK} && grep -qx A=1 .env"))  # a copy's .env is never delivered
    rig.agent("echo B=2 > .env; mv docs old; mkdir docs; echo Theirs > docs/spec.md", MEND)
    outcome = rig.run("--protect", "docs/spec.md", "--protect", ".env", *flags, engine=engine)
    outcome.ended("done", turns=2)
    assert (rig.read("docs/spec.md"), rig.read(".env")) == ("Mine.\n", "A=1\n")
    assert ("Protection is weaker" in outcome.err) == bool(flags)


def test_without_bubblewrap_codex_is_held_by_its_own_sandbox(rig):
    rig.write({"keep.txt": "Mine.\n"})
    rig.commit()
    extra = rig.root / "extra"
    extra.mkdir()
    paths = [extra / "a", rig.root / "outside.txt", ".git/hooks/a", "keep.txt"]
    rig.agent([*(f"echo x > {path}; true" for path in paths), MEND])
    result = rig.run("--no-sandbox", "--protect", "keep.txt", "--writable", extra).ended("done")
    assert [(rig.project / path).exists() for path in paths[:3]] == [True, False, False]
    assert not rig.events(result["run"], "put_back")


def test_without_bubblewrap_opencodes_tools_keep_to_its_rules(rig):
    rig.write({"keep.txt": "Mine.\n"})
    files = [rig.root / "outside.txt", rig.project / "keep.txt", rig.project / "tests/keep.txt"]
    rig.agent([*(Tool("write", {"filePath": str(file), "content": "x"}) for file in files), MEND])
    result = rig.run("--no-sandbox", "--protect", "/keep.txt", engine="opencode").ended("done", turns=1)
    assert not files[0].exists()
    assert result["changed"] == ["slug.py", "tests/keep.txt"]
    assert not rig.events(result["run"], "put_back")


@pytest.mark.parametrize("variable", ["SIGNOFF_JUDGE_API_KEY", "OPENAI_API_KEY"])
@pytest.mark.thorough("opencode-SIGNOFF")
def test_our_secrets_reach_no_shell(rig, engine, variable):
    rig.env |= {variable: JUDGE_KEY, "GH_TOKEN": "made-up-tracker-token"}
    rig.protocol.write_text(protocol(f"{QUICK_CHECK} && ! env | grep -q made-up-"))
    rig.agent(["env", "cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep made-up-", MEND])
    rig.run(engine=engine).ended("done", turns=1)
    assert "PATH=" in rig.tool_results
    assert JUDGE_KEY not in rig.tool_results
    assert "made-up-tracker-token" not in rig.tool_results
    assert rig.judged[0].authorization == f"Bearer {JUDGE_KEY}"


def test_an_engine_that_signs_in_with_the_judges_key_keeps_it_and_nothing_logs_it(rig, engine):
    rig.env["OPENAI_API_KEY"] = JUDGE_KEY
    rig.write({".env": "DB_PASSWORD=made-up-database-word\n"})
    opencode, codex = rig.home / ".config/opencode/opencode.json", rig.home / ".codex/config.toml"
    opencode.write_text(opencode.read_text().replace("made-up", "{env:OPENAI_API_KEY}"))
    codex.write_text(codex.read_text() + 'env_key = "OPENAI_API_KEY"\n')
    rig.agent(f"env; cat .env; cp .env copy.txt; {MEND}")
    outcome = rig.run("--verbose", engine=engine)
    outcome.ended("done")
    assert rig.requests[0].authorization == f"Bearer {JUDGE_KEY}"
    assert "signs in with the judge's key" in outcome.err
    assert (JUDGE_KEY in rig.tool_results) == (engine == "opencode")
    stored = b"".join(content or b"" for _, content in picture(rig.home / "signoff").values()).decode("latin-1")
    for secret in (JUDGE_KEY, "made-up-database-word"):
        assert secret not in outcome.err + stored + json.dumps([request.body for request in rig.judged])
