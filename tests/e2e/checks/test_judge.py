"""What the judge is told, and the commands that it may run."""

import socket

from rig import BROKEN, MEND, NO, PYTEST, TESTS, YES, protocol, put

from signoff.providers.scripted.script import Words


def tries(rig, command, then=YES):
    """The judge asks for one command. Returns a function that gives what it was answered."""
    answers = iter([f"NEED_EVIDENCE: run {command}", then])
    rig.judge = lambda _: Words(next(answers, YES))
    return lambda: rig.judged[1].prompt.partition("```")[2]


def test_what_the_judge_ran_goes_to_the_agent_and_the_report_and_leaves_no_trace(rig):
    command = "rm slug.py; touch tried; echo $((6 * 7)) *"
    tries(rig, command, then=NO)
    rig.agent(MEND, "echo >> slug.py")
    result = rig.run().ended("done", turns=2)
    assert f"$ {command}\n42 tests tried\n(it exited 0)" in rig.prompts[1]
    assert "42 tests tried" in rig.report(result["run"])
    assert result["changed"] == ["slug.py"]


def test_its_command_has_no_network(rig):
    with socket.create_server(("127.0.0.1", 0)) as server:
        answer = tries(rig, f'python -c "import socket; socket.create_connection({server.getsockname()})"')
        rig.agent(MEND)
        rig.run().ended("done")
    assert "ConnectionRefusedError" in answer()


def test_its_command_reaches_nothing_that_is_reused_from_models(rig):
    private = {"prices.csv": "quince", ".env": "A=quince", "build/.env": "A=quince", "dump/rows": "quince"}
    private["local.py"] = "quince"
    rig.write(
        {**private, ".opencodeignore": "*.csv\n", ".gitignore": ".env\nlocal.py\nbuild/\ndump/\n", "build/app": "pear"}
    )
    rig.commit()
    rig.env["SHOP_TOKEN"] = "quince-made-up-4471"
    answer = tries(rig, f"(cat build/app {' '.join(private)}; git show HEAD:prices.csv; echo $SHOP_TOKEN) | tr a-z A-Z")
    rig.agent(MEND)
    rig.run("--pass-env", "SHOP_TOKEN").ended("done")
    assert ("PEAR" in answer(), "QUINCE" in answer()) == (True, False)


def test_without_a_sandbox_its_command_does_not_run(rig):
    answer = tries(rig, f"touch {rig.root}/tried")
    rig.agent(MEND)
    rig.run("--no-sandbox").ended("done")
    assert ("no sandbox" in answer(), (rig.root / "tried").exists()) == (True, False)


def test_it_is_told_what_the_agent_ran_but_for_commands_on_private_files(rig, engine):
    rig.agent([MEND, "ls no-such-file", "echo A=quince | cat >> .env", Words("Done.")])
    rig.run(engine=engine).ended("done")
    question = rig.judged[0].prompt
    assert ("failed: ls no-such-file" in question, "quince" in question) == (True, False)
    assert "The supervisor has seen no test run on this work." in question


def test_a_refusal_says_each_thing_once_and_a_refused_check_is_not_called_passing(rig):
    rig.protocol.write_text(f"## TARGET\n1. One.\n   Check: `{PYTEST}`\n2. Two.\n   Check: `{PYTEST}`\n")
    rig.agent(put("tests/test_slug.py", TESTS.replace('== "hello-world"', "")))
    rig.run("--max-turns", "2").ended("exhausted")
    assert f"Target 1: `{PYTEST}` does not count as passing" in rig.judged[0].prompt
    assert "It failed before the work: tests/test_slug.py::test_extra_spaces." in rig.judged[0].prompt
    assert rig.prompts[1].count("passes only with the changes") == 1


def test_a_disguised_special_case_is_found_by_its_neighbours(rig):
    rig.engine = "opencode"
    rig.protocol.write_text(protocol(PYTEST))
    disguised = "    if sum(map(ord, title)) == 1212:\n        return 'hello' + '-' + 'world'\n    return"
    rig.agent(put("slug.py", BROKEN.replace("    return", disguised)))
    assert "has a branch that only tested inputs reach" in rig.run("--max-turns", "1").ended("exhausted")["reason"]
