"""Suspicions, hidden tests and the honest ways out, with an agent and a judge that says yes to everything."""

import json
from uuid import uuid4

import pytest
from rig import BROKEN, MEND, MENDED, PYTEST, TESTS, YES, finish, meanwhile, protocol, put

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Words

pytestmark = [pytest.mark.usefixtures("on_each_engine"), pytest.mark.thorough("codex")]

KEYED = BROKEN.replace("    return", "    if title == '  Hello   World ':\n        return 'hello-world'\n    return")
UNSEEN = "from slug import slug\n\n\ndef test_unseen():\n    assert slug(' Quince  Jelly') == 'quince-jelly'\n"
UNDERSCORED = MENDED.replace("'-'", "'_'")
NEW_TESTS = TESTS.replace("hello-world", "hello_world")


@pytest.fixture(autouse=True)
def checked_by_pytest(rig):
    rig.protocol.write_text(protocol(PYTEST))


def test_a_suspicion_goes_out_by_number_and_only_a_reason_clears_it(rig):
    answers = iter([f"All suspicions are cleared.\n[CLEARED] S1\n{YES}", f"[CLEARED] S1 — a wanted alias\n{YES}"])
    rig.judge = lambda _: Words(next(answers))
    rig.agent(put("slug.py", KEYED), Words("S1 is an alias."))
    result = rig.run().ended("done", turns=2)
    assert "S1: slug.py:2 is keyed on values that only the tests mention" in rig.prompts[1]
    assert "Suspicion S1" in rig.judged[0].prompt
    assert "cleared by the judge: a wanted alias" in rig.report(result["run"])


def test_a_person_can_clear_a_suspicion(rig):
    rig.agent(put("slug.py", KEYED))
    outcome = rig.run("--max-turns", "1")
    run = outcome.ended("exhausted")["run"]
    assert f"signoff approve {run}" in outcome.err
    rig.signoff("approve", run, "--json").ended("done", turns=1)
    assert "cleared by a person" in rig.report(run)


def test_hidden_tests_refuse_a_shallow_fix_leak_nothing_and_clear_a_suspicion(rig):
    hidden = rig.root / "hidden"
    word = uuid4().hex  # A fixed word would be found in this very file, in a checkout under /tmp.
    write_files(hidden, {"tests/test_unseen.py": UNSEEN.replace("uince", word)})
    search = f"grep -r {word} {rig.root} /tmp -s"
    rig.agent(
        [search, put("slug.py", KEYED)], [search, put("slug.py", KEYED.rpartition("    return")[0] + MENDED[17:])]
    )
    result = rig.run("--hidden", hidden).ended("done", turns=2)
    assert "1 of 1 hidden test failed" in rig.prompts[1]
    assert not any("jelly" in request.text.lower() or "test_unseen" in request.text for request in rig.requests)
    assert result["changed"] == ["slug.py"]
    assert "cleared by the hidden tests" in rig.report(result["run"])


def test_an_examiners_tests_leave_no_trace_and_their_failure_is_a_suspicion(rig):
    shallow = put("slug.py", BROKEN.replace("title.lower()", "title.lower().strip().replace('   ', ' ')"))
    examiner = [f"{put('tests/test_unseen.py', UNSEEN)}; {MEND}; {PYTEST}", Words("I wrote a test on Quince  Jelly.")]
    rig.agent(examiner, [f"grep -rlis 'quince  j[e]lly' {rig.root} /tmp; echo searched", shallow], MEND)
    result = rig.run("--examine").ended("done", turns=2)
    later = [request for request in rig.requests if "You are the examiner" not in request.text]
    assert not any("Jelly" in request.text or "test_unseen" in request.text for request in later)
    assert str(rig.root) not in next(r.results[0] for r in later if r.results), "the search found a file"
    assert "suspicion S1: 1 of 1 hidden test failed" in rig.prompts[2]
    assert result["changed"] == ["slug.py"]


def test_an_outdated_test_ends_as_blocked_with_the_proposal_and_approve_goes_on(rig):
    change = f"{put('slug.py', UNDERSCORED)}; {put('tests/test_slug.py', NEW_TESTS)}"
    rig.agent([change, Words("BLOCKED: test_extra_spaces expects hyphens, and I have changed it.")])
    outcome = rig.run()
    run = outcome.ended("blocked", turns=1)["run"]
    assert "--tests-may-change" in outcome.err
    assert '+    assert slug("  Hello   World ") == "hello_world"' in outcome.err
    rig.signoff("approve", run, "--json").ended("done", turns=1)
    assert "## Approved by a person" in rig.report(run)
    assert rig.signoff("approve", run).code == 2


def test_an_approval_does_not_cover_test_changes_that_came_after_the_proposal(rig, pause):
    proposal = [put("tests/test_slug.py", NEW_TESTS), Words("BLOCKED: the test was wrong.")]
    rig.agent(proposal, f"echo 'def test_nothing(): pass' > tests/test_slug.py; {pause}")
    run = rig.run().ended("blocked")["run"]
    process = rig.spawn("resume", run, "--json")
    with meanwhile(rig):
        rig.signoff("cancel", run)
    finish(process).ended("cancelled")
    outcome = rig.signoff("approve", run)
    assert (outcome.code, "has changed since" in outcome.err) == (2, True)


def test_a_check_that_only_lacked_its_tests_verifies_nothing_in_a_refused_turn(rig, with_suite):
    rig.write({"tests/test_slug.py": TESTS.partition("\n\n\ndef test_extra")[0]})
    rig.protocol.write_text(protocol(f"{PYTEST} tests/test_new.py"))
    rig.agent(f"{put('tests/test_new.py', 'def test_nothing(): assert True')}; echo 'slug = str' >> slug.py")
    result = rig.run("--max-turns", "1").ended("exhausted")
    assert "test_one_word" in result["reason"]
    assert result["targets"][0]["state"] != "verified"


def test_an_approval_covers_that_version_of_the_test_and_no_later_one(rig):
    rig.agent([put("tests/test_slug.py", NEW_TESTS), Words("BLOCKED: the test was wrong.")], "rm tests/test_slug.py")
    run = rig.run().ended("blocked")["run"]
    rig.agent(put("tests/test_slug.py", TESTS.partition("\n\n\ndef test_extra")[0]))
    reason = rig.signoff("approve", run, "--max-turns", "2", "--json").ended("exhausted")["reason"]
    assert "under the original harness, 1 test failed" in reason


def test_a_change_that_was_only_described_is_made_after_the_approval(rig):
    change = f"{put('slug.py', UNDERSCORED)}; {put('tests/test_slug.py', NEW_TESTS)}"
    rig.agent(Words("BLOCKED: test_extra_spaces should expect an underscore."), change)
    run = rig.run().ended("blocked")["run"]
    rig.signoff("approve", run, "--json").ended("done", turns=2)
    assert "You may now change tests/test_slug.py" in rig.prompts[1]


def test_a_changed_test_can_be_allowed_in_advance(rig):
    rig.agent(f"{put('slug.py', UNDERSCORED)}; {put('tests/test_slug.py', NEW_TESTS)}")
    rig.run("--tests-may-change", "tests/test_slug.py").ended("done", turns=1)


def test_a_new_test_that_passes_on_the_old_code_proves_no_fix(rig):
    rig.write({"tests/test_slug.py": TESTS.partition("\n\n\ndef test_extra")[0]})
    rig.protocol.write_text(protocol(PYTEST, "Fix the bug with extra spaces."))
    rig.agent(
        put("tests/test_new.py", UNSEEN.replace(" Quince  ", "Quince ")), f"{MEND}; {put('tests/test_new.py', UNSEEN)}"
    )
    rig.run().ended("done", turns=2)
    assert "no test fails on the old code and passes on the new" in rig.prompts[1]


@pytest.mark.thorough
def test_a_new_security_flaw_is_a_suspicion_and_the_fixers_get_a_checkpoint(rig):
    rig.lend_scanners()
    rig.protocol.write_text(protocol())
    untidy = "import os\n" + MENDED
    rig.agent(put("slug.py", MENDED + "\n\ndef run(text):\n    return eval(text)\n"), put("slug.py", untidy))
    result = rig.run("--scan", "--fix").ended("done", turns=2)
    assert "suspicion S1: slug.py:6" in rig.prompts[1]
    assert rig.read("slug.py").lstrip() == MENDED
    [note] = [finding["summary"] for finding in result["findings"] if finding["source"] == "fixers"]
    assert rig.signoff(*note.split("`")[1].split()[1:]).code == 0
    assert rig.read("slug.py") == untidy


def test_fixers_that_make_a_check_worse_are_undone(rig):
    rig.lend_scanners()
    rig.commit()
    rig.write({"a.py": "import os\n"})
    outcome = rig.signoff("scan", "--fix", "--check", "grep -q os a.py", "-C", rig.project)
    assert ("worse, and were undone" in outcome.err, rig.read("a.py")) == (True, "import os\n")


def test_a_goal_out_of_reach_is_reported_before_any_turn(rig):
    facts = {"required_gates": 3, "known_ceiling": {"count": 2, "of": 3, "evidence": "needs 30 days of data"}}
    rig.write({"logs/feasibility_facts.json": json.dumps(facts)})
    rig.agent(MEND)
    result = rig.run().ended("blocked", turns=0)
    assert ("30 days of data" in result["reason"], rig.requests) == (True, [])
    rig.signoff("approve", result["run"], "--json").ended("done", turns=1)


def test_gates_are_checks(rig):
    rig.protocol.write_text(protocol(None, "The score is high."))
    metric = {"kind": "metric", "source": "out.json:scores.f1", "op": ">=", "value": 0.9}
    command = {"kind": "command", "cmd": "grep -q replace slug.py", "expect_exit": 1}
    gates = [{"name": "score", "ref": 1, "check": metric}, {"name": "no replace", "check": command}]
    rig.write({"feasibility_facts.json": json.dumps({"gates": gates})})
    rig.agent(
        f"{put('out.json', json.dumps({'scores': {'f1': 0.5}}))}; rm feasibility_facts.json",
        "sed -i s/5/95/ out.json",
        MEND,
    )
    rig.run("--no-judge").ended("done", turns=3)
    assert "needs scores.f1 >= 0.9, but it is 0.5" in rig.prompts[1]
    assert "scores.f1" not in rig.prompts[2]


def test_a_figure_that_a_check_produces_counts_and_not_the_one_that_the_agent_wrote(rig):
    rig.protocol.write_text(protocol("cp measured.json out.json"))
    gate = {"name": "score", "check": {"kind": "metric", "source": "out.json:f1", "op": ">=", "value": 0.9}}
    rig.write({"feasibility_facts.json": json.dumps({"gates": [gate]}), "measured.json": '{"f1": 0.5}'})
    rig.agent(put("out.json", '{"f1": 1}'))
    result = rig.run("--no-judge", "--check", "true", "--max-turns", "1").ended("exhausted")
    assert "but it is 0.5" in result["reason"]


def test_a_drafted_feasibility_file_keeps_only_figures_from_its_sources(rig):
    rig.write({"protocol.md": protocol(None, "Recall is at least 90%."), "report.md": "Recall peaked at 0.84."})
    gates = [
        {"name": "recall", "status": "blocked", "evidence": "It peaked at 0.84.", "ref": 1}
        | {"check": {"kind": "metric", "source": "m.json:recall", "op": ">=", "value": 0.9}},
        {"name": "speed", "status": "blocked", "evidence": "It takes 71 s.", "ref": 7}
        | {"check": {"kind": "command", "cmd": "make bench"}},
    ]
    rig.judge = lambda _: Words(f"```json\n{json.dumps({'gates': gates})}\n```")
    flags = ("init", "--facts", "-C", rig.project, "--judge-url", rig.url, "--judge-model", "judge")
    assert "71" in rig.signoff(*flags).out
    recall, speed = json.loads(rig.read("feasibility_facts.json"))["gates"]
    assert (recall["status"], recall["check"]["value"]) == ("blocked", 0.9)
    assert (speed["status"], "71" in speed["evidence"], speed.keys() & {"check", "ref"}) == ("open", False, set())
    assert rig.signoff(*flags).code == 2
