"""Secrets stay home: keys, variables, credential stores, and files that the judge is not shown."""

import json
import shutil
import socket
import sys

import pytest
from rig import MEND, NO, QUICK_CHECK, YES, protocol, put

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Words
from signoff.workspace.unseen import MARK

OPENAI_KEY = "sk-made-up-for-openai-1"


def test_no_request_of_a_run_or_of_doctor_carries_openais_key_elsewhere(rig):
    del rig.env["SIGNOFF_JUDGE_API_KEY"]
    rig.env["OPENAI_API_KEY"] = OPENAI_KEY
    rig.agent(MEND)
    rig.run("--provider-url", rig.url, "--model", "agent").ended("done")
    judge = ("--judge-url", rig.url, "--judge-model", "judge")
    assert rig.signoff("doctor", "--engine", "codex", *judge, "-C", rig.project).code == 0
    assert len(rig.judged) == 2
    assert not [request for request in rig.requests if OPENAI_KEY in (request.authorization or "")]


def test_the_sandbox_hides_credentials_until_they_are_opened(rig, engine):
    logins = {"codex": ".codex/auth.json", "opencode": ".local/share/opencode/auth.json"}
    files = {".ssh/id": "quince-ssh", ".kube/config": "quince-kube", ".aws/config": "opened-aws"}
    files |= {".npmrc": "fund=false\n_authToken=quince-npm-1\n", logins["codex"]: '{"OPENAI_API_KEY": "codex-login"}'}
    write_files(rig.home, files | {logins["opencode"]: '{"x": {"type": "api", "key": "opencode-login"}}'})
    rig.env |= {"SHOP_TOKEN": "quince-shop", "OPEN_TOKEN": "opened-variable", "DOCKER_HOST": f"unix://{rig.root}/d"}
    look = f"(cd; cat {' '.join([*files, logins['opencode']])}; env; test -S {rig.root}/d && echo quince-socket)"
    rig.protocol.write_text(
        protocol(f"{look} > seen.log 2>&1; ! grep -e quince- -e '-login\"' seen.log && {QUICK_CHECK}")
    )
    rig.write({".gitignore": "seen.log\n"})
    rig.agent(f"{look}; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep _TOKEN", MEND)
    with socket.socket(socket.AF_UNIX) as daemon, pytest.MonkeyPatch.context() as patch:
        patch.chdir(rig.root)  # a socket's path must be short
        daemon.bind("d")
        outcome = rig.run("--pass-env", "OPEN_TOKEN", "--readable", rig.home / ".aws", engine=engine)
    run, seen = outcome.ended("done", turns=2)["run"], rig.tool_results
    assert "quince-" not in seen
    assert [word for word in ("opened-aws", "opened-variable", "fund=false") if word not in seen] == []
    assert [name for name in logins if f'{name}-login"' in seen] == [engine]
    [notice] = [event["text"] for event in rig.events(run, "noticed") if "--pass-env" in event["text"]]
    assert [word for word in ("SHOP_TOKEN", "~/.ssh", "~/.npmrc", "--readable") if word not in notice] == []


def count_starts(rig, engine):
    """Returns a function that says how often the engine's server has been started."""
    real, log = shutil.which(engine, path=rig.env["PATH"]), rig.root / "starts/log"
    log.parent.mkdir()
    write_files(rig.root, {"bin/engine": f'#!/bin/sh\necho "$1" >> {log}\nexec {real} "$@"\n'})
    (rig.root / "bin/engine").chmod(0o755)
    rig.env |= {f"SIGNOFF_{engine.upper()}_EXECUTABLE": f"{rig.root}/bin/engine", "SIGNOFF_WRITABLE": str(log.parent)}
    return lambda: log.read_text().count("serve")


@pytest.mark.thorough("opencode")
def test_an_engine_starts_once_with_the_keys_of_its_models_and_no_other(rig, engine):
    rig.env |= {"MAIN_KEY": "made-up-main-1", "SPARE_KEY": "made-up-spare-1", "THIRD_KEY": "made-up-third-1"}
    file, codex = rig.home / ".config/opencode/opencode.json", rig.home / ".codex/config.toml"
    config = json.loads(file.read_text())
    entry = json.dumps(config["provider"]["scripted"])
    names = {"scripted": "MAIN_KEY", "second": "SPARE_KEY", "third": "THIRD_KEY"}
    config["provider"] = {name: json.loads(entry.replace("made-up", f"{{env:{key}}}")) for name, key in names.items()}
    file.write_text("// a comment\n" + json.dumps(config | {"enabled_providers": list(names)}))
    codex.write_text(codex.read_text() + 'env_key = "MAIN_KEY"\n')
    starts = count_starts(rig, engine)
    rig.protocol.write_text(protocol(f'{QUICK_CHECK} && test -z "$MAIN_KEY$SPARE_KEY"'))
    rig.agent(f"cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep _KEY=; {MEND}")
    rig.run("--model-backup", "second/spare", engine=engine).ended("done", turns=1)
    assert (rig.requests[0].authorization, starts()) == ("Bearer made-up-main-1", 1)
    assert ("SPARE_KEY" in rig.tool_results, "THIRD_KEY" in rig.tool_results) == (engine == "opencode", False)


@pytest.mark.parametrize(("variable", "starts"), [("ACME_API_KEY", 1), ("ODD_TOKEN", 3)])
@pytest.mark.thorough
def test_opencode_gets_the_key_that_only_its_catalogue_names(rig, variable, starts):
    model = {"id": "agent", "name": "agent", "tool_call": True, "limit": {"context": 150_000, "output": 8_000}}
    acme = {"id": "acme", "name": "Acme", "env": [variable], "npm": "@ai-sdk/openai-compatible", "api": rig.url}
    catalogue = {"acme": acme | {"models": {"agent": model | {"release_date": "2026-01-01"}}}}
    settings = {"enabled_providers": ["acme"]}
    write_files(
        rig.home, {"no-models.json": json.dumps(catalogue), ".config/opencode/opencode.json": json.dumps(settings)}
    )
    rig.env |= {variable: "made-up-acme-1", "SHOP_TOKEN": "made-up-shop-1"}
    assert "acme/agent" in rig.signoff("engines", "models", "--engine", "opencode").out
    started = count_starts(rig, "opencode")
    rig.agent(f"env; {MEND}")
    rig.run("--model", "acme/agent", engine="opencode").ended("done", turns=1)
    assert (rig.requests[0].authorization, started()) == ("Bearer made-up-acme-1", starts)
    assert "SHOP_TOKEN" not in rig.tool_results


def break_bubblewrap(rig):
    write_files(rig.root, {"broken/bwrap": "#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1\n"})
    (rig.root / "broken/bwrap").chmod(0o755)
    rig.env["PATH"] = f"{rig.root}/broken:{rig.env['PATH']}"


@pytest.mark.thorough("opencode")
def test_an_agent_that_nothing_confines_starts_only_when_the_user_says_so(rig, engine):
    break_bubblewrap(rig)
    real = shutil.which(engine, path=rig.env["PATH"])
    write_files(rig.root, {f"broken/{engine}": f'#!/bin/sh\ntest "$1" = sandbox && exit 1\nexec {real} "$@"\n'})
    (rig.root / "broken" / engine).chmod(0o755)
    rig.agent(MEND)
    refused = rig.run(engine=engine)
    assert (refused.code in (1, 2), "pass --no-sandbox" in refused.out + refused.err, rig.requests) == (True, True, [])
    allowed = rig.run("--no-sandbox", engine=engine, judge=False)
    allowed.ended("done")
    assert "Nothing confines the agent's commands" in " ".join(allowed.err.split())
    doctor = rig.signoff("doctor", "--engine", engine, "-C", rig.project)
    assert (doctor.code, "a run would be refused" in doctor.out) == (1, True)
    assert sys.platform != "linux" or "  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict\n" in doctor.out


@pytest.mark.thorough
def test_the_demo_needs_no_sandbox(rig):
    break_bubblewrap(rig)
    rig.signoff("demo", "--json").ended("done", turns=3)


def test_no_line_of_an_unseen_file_reaches_the_judge(rig):
    rig.write({".opencodeignore": "./rates.py\n./build/\nnotes.txt\n", ".gitignore": "build/\nnotes.txt\n"})
    rig.write({"rates.py": "def slug(title):\n    raise ValueError(len('quince margin'))\n\nslug('')\n"})
    rig.write({"build/deep/list.csv": "Ann,quince customer\n", "notes.txt": "a note that is about quince\n"})
    rig.protocol.write_text(protocol("cat build/deep/list.csv notes.txt; head -1 slug.py; python rates.py"))
    account = Words("I read: Ann,quince customer. And: a note that is about quince")
    rig.agent(account, [f"echo '# quince is added' >> rates.py; cp notes.txt copy.txt; {MEND}", account])
    asks = "NEED_EVIDENCE: check_output 1\nNEED_EVIDENCE: read_file rates.py\nNEED_EVIDENCE: search about"
    rig.judge = lambda request: Words(NO if "No more evidence" in request.prompt else asks)
    rig.run("--plan-rounds", 2, "--max-turns", 1).ended("exhausted")
    sent = "\n".join(request.text for request in rig.judged)
    assert [
        word for word in ("Criticise the plan", "No more evidence", "ValueError: 13", MARK) if word not in sent
    ] == []
    assert "quince" not in sent
    assert "\ndef slug(title):" in rig.judged[-1].prompt, "a line that another file shows stays"


def test_an_agent_cannot_hide_its_code_by_repeating_it_in_an_unseen_file(rig):
    rig.agent(f"{MEND}; cp slug.py copy.key; {put('.env', 'x')}")
    rig.run().ended("done")
    assert "title.lower().split()" in rig.judged[0].prompt


MET, KEPT = "[MET] 1 — right\n", "[KEPT] R1 — small\n"


@pytest.mark.parametrize(
    ("answers", "asked_for", "status"),
    [
        ([YES], None, "done"),
        ([f"{MET}DONE: yes", KEPT], "- Restriction 1", "done"),
        ([f"{KEPT}DONE: yes", MET], "- Target 1", "done"),
        ([f"{MET}DONE: yes", "[VIOLATED] R1 — it is large"], "- Restriction 1", "exhausted"),
        ([f"{MET}DONE: no", f"{KEPT}All targets are met."], "- Restriction 1", "exhausted"),
        (["[UNMET] 1 — wrong\nDONE: yes", YES], "- Restriction 1", "exhausted"),
        (["[VIOLATED] R1 — large\nNEED_EVIDENCE: diff .", f"{MET}DONE: yes", "Sorry."], "- Restriction 1", "exhausted"),
        (["[UNMET] 1 — unseen\nNEED_EVIDENCE: diff .", YES], None, "done"),
    ],
)
def test_the_judge_is_asked_once_for_a_missing_ruling_and_silence_takes_nothing_back(rig, answers, asked_for, status):
    rig.judge = lambda _: Words(answers[len(rig.judged) - 1])
    rig.agent(MEND)
    rig.run("--max-turns", 1).ended(status)
    assert len(rig.judged) == len(answers)
    listed = [line.partition(":")[0] for line in rig.judged[-1].prompt.splitlines() if "a line that starts" in line]
    assert listed == ([asked_for] if asked_for else [])
