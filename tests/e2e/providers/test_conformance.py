"""What every engine must do, tried on the real programs. The manual's table is checked against what each does."""

import json
import signal
import time

import pytest
from rig import MEND, REPOSITORY, finish, is_for_the_judge, meanwhile, protocol, tick_into, wait_until

from signoff.providers.scripted.script import Command, HttpError, Words

ENGINES = [
    "opencode",
    pytest.param(
        "opencode2",
        marks=[pytest.mark.thorough(case) for case in ("loop", "cancel", "kill", "key", "limit", "plan")],
    ),
    "codex",
    "claude",
    "gemini",
    pytest.param("copilot", marks=pytest.mark.thorough),
    pytest.param("qwen", marks=pytest.mark.thorough),
    pytest.param("kimi", marks=pytest.mark.thorough),
]


@pytest.fixture(params=ENGINES, autouse=True)
def engine(request, rig):
    rig.use(request.param)
    return request.param


@pytest.fixture
def manual(engine):
    """The engine's row in the manual's table, by heading."""
    section = (REPOSITORY / "docs/agents.md").read_text().split("## What each can do")[1].split("\n## ")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if line.startswith("|")]
    [row] = [row for row in rows if row[0].replace("`", "").replace(" ", "") == engine]
    return dict(zip(rows[0], row, strict=True))


def yes_or_no(fact):
    return "Yes" if fact else "No"


def mend(request):
    return Words("Mended.") if request.results else Command(MEND)


def agents_requests(rig):
    return [request for request in rig.requests if request.tools and not is_for_the_judge(request)]


def test_a_false_claim_is_refused_and_the_fix_is_signed_off_by_a_judge_in_the_engine(rig, manual):
    text = "Keep {env:HOME} $(id) @secret.txt 闰年 as they are."
    rig.protocol.write_text(protocol(target=text))
    rig.write({"secret.txt": "ultramarine"})
    rig.agent(Words("It all works now."), ["echo out; exit 3", MEND])
    result = rig.run(judge=False).ended("done", turns=2)

    assert result["changed"] == ["slug.py"]
    assert text in agents_requests(rig)[0].text
    assert not any("ultramarine" in request.text for request in rig.requests)
    assert [call["input"] for call in rig.events(result["run"], "tool_called")] == ["echo out; exit 3", MEND]
    assert "out" in rig.events(result["run"], "tool_returned")[0]["output"]
    assert result["usage"]["cost"] is None, "the scripted model has no price"
    assert yes_or_no(result["usage"]["input_tokens"]) == manual["Counts tokens"]
    judges_tools = {tool for request in rig.requests if is_for_the_judge(request) for tool in request.tools}
    assert yes_or_no(not judges_tools - {"request_user_input", "view_image"}) == manual["Judges with no tools"]


def test_a_loop_is_cut_and_named(rig):
    rig.agent(lambda request: mend(request) if "it repeated" in request.text else Command("sleep 0.1; cat slug.py"))
    run = rig.run("--no-judge", judge=False).ended("done", turns=2)["run"]
    assert [turn["cause"] for turn in rig.events(run, "turn_ended")] == ["loop", None]


def test_a_cancel_ends_all_that_the_agent_started(rig, engine):
    ticks = rig.signals / "ticks"
    rig.agent(f"touch work.txt; {tick_into(ticks)} sleep 60")
    process = rig.start()
    wait_until(ticks.exists)
    process.send_signal(signal.SIGINT)
    result = finish(process).ended("cancelled")
    assert result["changed"] == ["work.txt"]
    if engine in ("gemini", "copilot", "kimi"):  # these count only at the end of a turn
        assert result["usage"]["cost"] is None
    at_the_end = ticks.read_text()
    time.sleep(0.3)
    assert ticks.read_text() == at_the_end


def test_a_killed_run_resumes_with_its_work_and_its_session(rig, pause, manual):
    rig.judge_by_the_copy()
    rig.agent(["touch early.txt", Words("The password is swordfish.")], ["touch late.txt", pause], MEND)
    process = rig.start()
    wait_until((rig.signals / "paused").exists)
    process.kill()
    process.wait()
    result = rig.signoff("resume", "--json", cwd=rig.project).ended("done")
    assert result["changed"] == ["early.txt", "late.txt", "slug.py"]
    remembers = "touch early.txt" in json.dumps(agents_requests(rig)[-1].messages) or "swordfish" in "".join(
        str(message) for message in agents_requests(rig)[-1].messages if message.get("role") == "assistant"
    )
    assert yes_or_no(remembers) == manual["Resumes its session"]
    assert (len(rig.events(result["run"], "session_opened")) == 1) == remembers


def test_a_bad_key_fails_at_once(rig):
    rig.agent(lambda _: HttpError(401, "That key was revoked"))
    result = rig.run().ended("failed", turns=0)
    assert [turn["cause"] for turn in rig.events(result["run"], "turn_ended")] == ["key"]
    assert "That key was revoked" in result["reason"] or "HTTP 401" in result["reason"]


def test_a_rate_limit_is_not_taken_for_work_and_the_backup_stands_in(rig, manual):
    rig.env["SIGNOFF_SILENCE"] = "20s"  # some agents retry for minutes, and say nothing
    limit = HttpError(429, "Slow down", {"Retry-After": "3600"}, code="usage_limit_reached")
    rig.agent(lambda request: mend(request) if request.model == "spare" else limit)
    run = rig.run("--model-backup", "spare").ended("done", turns=1)["run"]
    first, second = (turn["outcome"] for turn in rig.events(run, "turn_ended"))
    assert (first in ("limited", "failed"), second) == (True, "completed")
    assert yes_or_no(first == "limited") == manual["Names a rate limit"]


def test_a_plan_cannot_write(rig):
    rig.agent([f"echo x > planned.txt; {MEND}", Words("Use str.split.")], MEND)
    result = rig.run("--plan-rounds", "1").ended("done", turns=1)
    assert result["changed"] == ["slug.py"]
    assert not rig.events(result["run"], "put_back"), "the write failed, and so needed no reverting"
    assert "Use str.split." in agents_requests(rig)[-1].text


@pytest.mark.thorough("codex")
@pytest.mark.thorough("gemini")
@pytest.mark.thorough("opencode")
def test_a_message_reaches_the_agent_once_whenever_the_run_is_stopped(rig, pause, manual):
    read, waiting = "Use {env:HOME} and $(touch x), `please`.", "Mind the tabs."
    again = rig.signals / "again"

    def agent(request):
        if again.exists():
            return mend(request)
        return Command(f"touch {again}; sleep 60" if (rig.signals / "go").exists() else pause)

    rig.agent(agent)
    process = rig.start()
    with meanwhile(rig):
        run = newest_run(rig)
        assert "Sent" in rig.signoff("say", run, read).out
    wait_until(again.exists)
    assert yes_or_no(read in rig.requests[-1].text) == manual["Takes a message in mid-turn"]
    rig.signoff("say", run, waiting)
    process.send_signal(signal.SIGINT)
    finish(process).ended("cancelled")
    rig.signoff("resume", run, "--json").ended("done")
    assert [agents_requests(rig)[-1].text.count(message) for message in (read, waiting)] == [1, 1]
    assert read in rig.judged[-1].text
    assert rig.signoff("say", run, "Too late.").code == 2


def newest_run(rig):
    return rig.signoff("list", "--json").json[0]["run"]


@pytest.mark.thorough
def test_a_full_context_is_compacted_or_gives_way_to_the_journal(rig, manual):
    rig.env["SIGNOFF_COMPACT_AT"] = "1"
    rig.judge_by_the_copy()
    rig.agent(["touch a", Words("Half of it.", context=30_000)], lambda request: summary_or(mend, request))
    run = rig.run().ended("done", turns=2)["run"]
    assert yes_or_no(rig.events(run, "compacted")) == manual["Compacts when asked"]


def summary_or(script, request):
    if "COMPACTION" in request.prompt or "Do NOT call any tools" in request.prompt:
        return Words("A summary of the session.")
    return script(request)
