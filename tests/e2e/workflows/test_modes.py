"""Keep-green, the Occam pass, swarms, competitions and evolution, on the real engines with a scripted model."""

import json
import re
import shutil
import subprocess
import sys

import psutil
import pytest
from rig import BROKEN, MEND, MENDED, NO, PYTEST, REPOSITORY, TESTS, YES, finish, picture, protocol, put, wait_until

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Command, HttpError, Words


def task(name, *files, **more):
    return {"id": name, "title": f"Task {name}", "brief": f"Brief of {name}.", "files": files, **more}


def scheduler(rig, steps, plan=None):
    """`steps` has a worker's turn by its task's id, and by `None` the turn on the merged work."""

    def agent(request):
        if "You are the planner" in request.text:
            return Words(f"I suggest [this]:\n```json\n{json.dumps(plan)}\n```")
        found = re.search(r"Brief of (\w+)", request.text)
        step = steps[found and found[1]]
        step = step(request) if callable(step) else step
        turn = step if isinstance(step, list) else [step]
        step = turn[len(request.results)] if len(request.results) < len(turn) else Words("Finished.")
        return Command(step) if isinstance(step, str) else step

    rig.agent(agent)


def with_plan(rig, *tasks):
    (rig.root / "plan.json").write_text(json.dumps(tasks))
    return "--plan", rig.root / "plan.json"


@pytest.mark.thorough
def test_keep_green_holds_a_turn_to_what_an_earlier_process_has_mended(rig):
    rig.protocol.write_text(protocol(PYTEST))
    rig.judge = lambda _: Words(NO)
    rig.agent(MEND, put("slug.py", f"{BROKEN}# Again\n"))
    run = rig.run("--keep-green", "--max-turns", "1").ended("exhausted")["run"]
    reason = rig.signoff("resume", run, "--max-turns", "2", "--json").ended("exhausted")["reason"]
    assert "it broke 1 passing test" in reason


def test_keep_green_rolls_a_bad_turn_back_and_refuses_its_repeat(rig):
    rig.write(
        {
            "tests/test_other.py": "import slug\n\ndef test_limit():\n    assert slug.LIMIT\n",
            "slug.py": BROKEN + "LIMIT = 9\n",
        }
    )
    rig.protocol.write_text(protocol(f"{PYTEST} tests/test_slug.py"))
    bent = f"{MEND}; touch new.txt; {put('tests/test_other.py', 'def test_limit(): pass')}"
    rig.agent(f"{MEND}; touch new.txt", bent, put("slug.py", MENDED + "LIMIT = 9\n"))
    result = rig.run("--keep-green").ended("done", turns=3)
    assert (result["changed"], len(rig.events(result["run"], "judged"))) == (["slug.py"], 1)
    assert ("test_limit" in rig.prompts[1], "fresh diagnosis" in rig.prompts[1]) == (True, False)
    assert ("test_limit" in rig.prompts[2], "fresh diagnosis" in rig.prompts[2]) == (True, True)
    staged = (rig.home / "signoff/state/runs" / result["run"] / "staged_improvements.jsonl").read_text().splitlines()
    assert [json.loads(line)["changed_files"] for line in staged] == [
        ["new.txt", "slug.py"],
        ["new.txt", "slug.py", "tests/test_other.py"],
    ]
    assert "new.txt" in rig.signoff("diff", result["run"], "--turn", "1").out


def test_a_repeat_is_refused_unless_it_passes(rig):
    rig.protocol.write_text(protocol("test -e done"))
    rig.write({"slug.py": MENDED})
    same = "seq 20 > notes.txt"
    rig.agent(f"{same}; rm slug.py", same, f"{same}; touch done")
    assert rig.run("--keep-green").ended("done", turns=3)["changed"] == ["done", "notes.txt"]
    assert "repeats a change that was rejected" in rig.prompts[2]


@pytest.mark.thorough
def test_the_occam_pass_offers_a_smaller_change_and_leaves_the_workspace_alone(rig):
    rig.agent(f"{MEND}; seq 9 > scratch.txt", "rm scratch.txt")
    result = rig.run("--occam").ended("done")
    [child] = result["children"]
    assert f"2 lines in place of 11. To take it: `signoff apply {child['run']}`" in result["reason"]
    assert (rig.project / "scratch.txt").exists()
    said = rig.signoff("apply", child["run"]).out
    assert (rig.read("slug.py"), (rig.project / "scratch.txt").exists()) == (MENDED, False)
    assert rig.signoff(*said.partition("To take this back: signoff ")[2].split()).code == 0
    assert (rig.project / "scratch.txt").exists()


def test_a_planned_swarm_merges_redoes_a_conflict_and_checks_the_whole(rig):
    def append(line):
        both_started = f"touch {meet}/{line}; until test -e {meet}/a -a -e {meet}/b; do sleep 0.1; done"
        return f"{both_started}; echo {line} >> shared.txt; touch {line}.txt"

    meet = rig.signals
    plan = [task("c", "c.txt", depends_on=["a", "b"], check="test -s c.txt"), task("a", "a.txt"), task("b", "b.txt")]
    scheduler(rig, {"a": append("a"), "b": append("b"), "c": "sort shared.txt > c.txt", None: MEND}, plan)
    rig.commit()
    before = picture(rig.project / ".git")
    result = rig.run("--planner-model", "spare", command="swarm").ended("done", turns=5)
    assert result["changed"] == ["a.txt", "b.txt", "c.txt", "shared.txt", "slug.py"]
    assert (rig.read("c.txt"), picture(rig.project / ".git")) == ("a\nb\n", before)
    assert sorted(child["conflicts"] for child in result["children"]) == [[], [], [], ["shared.txt"]]
    to_c = next(prompt for prompt in rig.prompts if "Brief of c" in prompt)
    assert ("Task a (done" in to_c, "Brief of a" in to_c, rig.requests[0].model) == (True, False, "spare")
    assert not any((rig.home / "signoff/state/forks").iterdir())


@pytest.mark.thorough
def test_a_swarm_holds_risky_work_for_approval_and_survives_a_failed_worker(rig):
    tasks = [
        task("a", "slug.py"),
        task("b", "b.txt"),
        task("c", "deploy.KEY"),
        task("d", "d.txt"),
        task("e", depends_on="d"),
    ]
    refused = ["echo half > d.txt", HttpError(401, "No such key.")]
    scheduler(rig, {"a": MEND, "b": "echo A=1 > .env; touch b.txt", "c": "touch deploy.KEY", "d": refused})
    rig.judge = lambda _: Words("[UNMET] 1 — no\nDONE: no") if "half" in _.text else Words(YES)
    result = rig.run(*with_plan(rig, *tasks), command="swarm").ended("blocked")
    assert "Task c needs your approval: deploy.KEY. Task b needs your approval: .env." in result["reason"]
    assert (result["changed"], (rig.copy(result["run"]) / ".env").exists()) == (["slug.py"], False)
    outcome = rig.signoff("approve", result["run"], "--json")
    result = outcome.ended("done")
    assert f"signoff apply {result['run']} --path" in outcome.err, "an ignored file is not delivered unasked"
    assert "Brought over" in rig.signoff("apply", result["run"], "--path", ".env").out
    assert (result["changed"], rig.read(".env")) == (["b.txt", "deploy.KEY", "slug.py"], "A=1\n")
    [failed] = [child["run"] for child in result["children"] if child["status"] == "failed"]
    assert ("Task e was not merged" in outcome.err, f"signoff apply {failed}" in outcome.err) == (True, True)
    rig.signoff("apply", failed)
    assert rig.read("d.txt") == "half\n"
    assert rig.signoff("prune", failed).code == 2
    rig.signoff("prune", result["run"])
    assert (rig.signoff("list", "--json").json, list((rig.home / "signoff/state/forks").iterdir())) == ([], [])


@pytest.mark.thorough
def test_a_cancelled_or_killed_swarm_leaves_no_process_and_loses_no_work(rig):
    go = rig.root / "go"
    linger = (
        "test -e {0}.txt || echo {0} > {0}.txt; setsid sleep 600 & echo >> {0}.ticks; test -e " + f"{go} || sleep 600"
    )
    scheduler(rig, {"a": f"{MEND}; {linger.format('a')}", "b": linger.format("b")})
    forks = rig.home / "signoff/state/forks"
    process = rig.start(*with_plan(rig, task("a", "a.txt"), task("b", "b.txt")), command="swarm")
    for ticks in (1, 2):
        wait_until(lambda ticks=ticks: [file.stat().st_size for file in forks.glob("*/*/*/*.ticks")] == [ticks] * 2)
        child_runs = psutil.Process(process.pid).children(recursive=True)
        rig.signoff("cancel", cwd=rig.project) if ticks == 1 else process.kill()
        finish(process)
        wait_until(
            lambda child_runs=child_runs: (
                not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in child_runs)
            )
        )
        assert {row["status"] for row in rig.signoff("list", "--json").json} == {
            "cancelled" if ticks == 1 else "interrupted"
        }
        if ticks == 2:
            scheduler(rig, {"a": "true", "b": "true"})
        process = rig.spawn("resume", "--json", cwd=rig.project)
    assert finish(process).ended("done")["changed"] == ["a.ticks", "a.txt", "b.ticks", "b.txt", "slug.py"]
    assert rig.read("a.ticks") == "\n\n"


def test_cost_counts_for_the_whole_swarm(rig):
    scheduler(rig, dict.fromkeys("ab", lambda request: [f"sleep 0.3; echo {len(request.results)}"] * 999))
    flags = ("--worker-model", "gpt-4o", "--max-cost", "0.08")
    result = rig.run(*with_plan(rig, task("a"), task("b")), *flags, command="swarm").ended("exhausted")
    assert result["usage"]["cost"] == pytest.approx(sum(child["cost"] or 0 for child in result["children"]), abs=1e-4)


@pytest.mark.parametrize("flags", [(), ("--no-sandbox",)])
@pytest.mark.thorough
def test_a_fork_tests_its_own_code_with_the_projects_packages(rig, flags):
    (rig.project / "slug.py").unlink()
    rig.write({"lib/slug.py": BROKEN, "build/table.txt": "built", ".gitignore": "build/\ndata/\n", "data/big": ""})
    with (rig.project / "data/big").open("wb") as big:
        big.truncate(2**26)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", rig.project / ".venv"], check=True)
    [site] = rig.project.glob(".venv/lib/*/site-packages")
    (site / "project.pth").write_text(f"{rig.project / 'lib'}\n{pytest.__path__[0].removesuffix('pytest')}\n")
    check = "test -s data/big -a -s build/table.txt && .venv/bin/python -m pytest -q"
    rig.protocol.write_text(protocol(f"grep -q built build/table.txt && {check}"))  # in the parent's copy
    more = put("tests/test_slug.py", TESTS + "\n\ndef test_empty():\n    assert not slug('')\n")
    scheduler(rig, {"a": f"{put('lib/slug.py', MENDED)}; {more}; echo mine > build/table.txt"})
    result = rig.run(*with_plan(rig, task("a", check=check)), *flags, command="swarm").ended("done", turns=1)
    assert (result["children"][0]["tests_passing"], rig.read("build/table.txt")) == (3, "built")


def test_a_competition_adopts_the_smallest_change_that_is_done(rig):
    def agent(request):
        steps = {"spare": f"{MEND}; seq 5 > extra.txt", "agent": MEND, "lazy": "touch nothing.txt"}
        return Words("Finished.") if request.results else Command(steps[request.model])

    rig.agent(agent)
    entrants = ("codex:lazy", "codex:spare", "opencode:scripted/agent")
    outcome = rig.run(*(f"--entrant={name}" for name in entrants), "--max-turns", "1", command="compete")
    result = outcome.ended("done", turns=3)
    table = [(child["label"], child["status"], child["adopted"]) for child in result["children"]]
    assert table == [(entrants[2], "done", True), (entrants[1], "done", False), (entrants[0], "exhausted", False)]
    assert (result["changed"], bool(re.search(r"Entrant +Run +Status", outcome.err))) == (["slug.py"], True)
    assert rig.run("--entrant=vim:x", "--entrant=codex", command="compete").code == 2


def copy_of_signoff(rig):
    shutil.rmtree(rig.project)
    shutil.copytree(REPOSITORY / "src", rig.project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    test = "from signoff.core.text import count\n\ndef test_count():\n    assert count(2, 'turn') == '2 turns'\n"
    rig.write({"pyproject.toml": "[tool.pytest.ini_options]\n", "tests/test_text.py": test})
    rig.env |= {"PYTHONPATH": str(rig.project / "src"), "SIGNOFF_ENGINE": "codex"}
    return "--judge-url", rig.url, "--judge-model", "judge", "--json"


@pytest.mark.thorough
def test_signoff_evolves_itself_through_a_rolled_back_turn_and_an_accepted_one(rig):
    flags, source = copy_of_signoff(rig), "src/signoff/__init__.py"
    meta = protocol("python -m signoff --version | grep evolved", "The version says that it has evolved.")
    rig.judge = lambda request: Words(meta if "owner's draft" in request.prompt else YES)
    original, seen = rig.read(source), []
    rig.lend_scanners()

    def second_turn(request):
        seen.append(rig.read(source))
        return Words("Done.") if request.results else Command(f"""echo '__version__ += "+evolved"' >> {source}""")

    rig.agent(f"echo 'raise SystemError' >> {source}", second_turn)
    result = rig.signoff("evolve", "Say that you have evolved.", "--restriction", "Keep `count`.", *flags).ended(
        "done", turns=2
    )
    assert (result["changed"], set(seen)) == ([source], {original})
    assert "src/signoff/supervisor/loop.py: The loop." in rig.judged[0].prompt
    assert ("Keep `count`." in rig.prompts[0], "test_count" in rig.prompts[1]) == (True, True)
    folder = rig.home / "signoff/state/runs" / result["run"]
    assert "Turn 1, rolled back" in (folder / "evolution_report.md").read_text()
    assert "evolved" in rig.signoff("--version").out
    assert rig.signoff("undo", result["run"]).code == 0
    assert rig.read(source) == original


@pytest.mark.thorough
def test_a_change_to_a_prompt_must_do_better_on_the_task_suite(rig):
    flags, prompt = copy_of_signoff(rig), "src/signoff/config/prompts/build.md"
    rig.protocol.write_text(protocol(f"grep -q Hint {prompt}", "The prompt has a hint."))
    cases = [{"task_id": 1, "goal": "Mend the slug.", "files": {"slug.py": BROKEN, "tests/test_slug.py": TESTS}}]
    (rig.root / "suite.json").write_text(json.dumps({"cases": cases}))

    def agent(request):
        if request.results:
            return Words("Done.")
        if "Mend the slug." in request.prompt:
            return Command(MEND if "Hint: split" in request.prompt else "true")
        return Command(f"echo 'Hint: split on spaces.' >> {prompt}")

    rig.agent(agent)
    flags += ("--protocol", rig.protocol, "--task-suite", rig.root / "suite.json", "--max-turns", "1", "--no-scan")
    result = rig.signoff("evolve", *flags).ended("done")
    assert re.search(r"is better: 1 done, 0 regressed.*against 0 done", json.dumps(result["findings"]))


@pytest.mark.thorough
def test_a_swarm_keeps_the_users_edits_and_words_and_its_hidden_tests(rig):
    def worker(request):
        if not (rig.project / "mine.txt").exists():
            rig.write({"slug.py": f"# Mine\nimport re\n\n{BROKEN}", "mine.txt": "mine"})
            rig.signoff("say", rig.signoff("list", "--json").json[-1]["run"], "Mind the zebra.")
        return f"cat {rig.root}/hidden/tests/*; {MEND}"

    write_files(rig.root / "hidden", {"tests/test_unseen.py": "def test_unseen_value(): pass\n"})
    rig.protocol.write_text(protocol(PYTEST))
    scheduler(rig, {"a": worker, None: []})
    result = rig.run(*with_plan(rig, task("a")), "--hidden", rig.root / "hidden", command="swarm").ended("done")
    assert (rig.read("slug.py"), result["changed"]) == (f"# Mine\nimport re\n\n{MENDED}", ["slug.py"])
    assert ("test_unseen_value" in rig.tool_results, "Mind the zebra." in rig.prompts[-1]) == (False, True)
    assert "Brief of a" not in rig.prompts[-1]


def test_an_evolution_is_checked_again_with_what_the_user_changed_meanwhile(rig):
    def first_turn(request):
        rig.write({"separator": "_"})
        return Words("Done.") if request.results else Command("cp separator copy")

    rig.write({"separator": "-", "tests/test_slug.py": "def test_it(): pass\n"})
    rig.protocol.write_text(protocol("cmp separator copy", "There is a copy."))
    rig.agent(first_turn, "cp separator copy")
    flags = ("--protocol", rig.protocol, "-C", rig.project, "--engine", "codex", "--no-judge", "--no-scan", "--json")
    assert rig.signoff("evolve", *flags).ended("done", turns=2)["changed"] == ["copy"]
    assert rig.read("copy") == "_"
