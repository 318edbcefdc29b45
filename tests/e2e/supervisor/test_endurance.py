"""A run that nobody watches, on the real engines: loops, full contexts, outages, signals and steering."""

import json
import shlex
import shutil
import signal
import subprocess
import time

import pytest
from rig import BIN, MEND, YES, finish, picture, protocol, put, tick_into, wait_until

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Command, HttpError, Tool, Words


def newest_run(rig):
    return rig.signoff("list", "--json").json[0]["run"]


def mend(request):
    return Words("Mended.") if request.results else Command(MEND)


@pytest.mark.thorough("opencode")
def test_polls_of_a_live_process_go_on_and_a_loop_is_cut_and_named(rig, engine):
    polls = ["setsid sleep 60 >/dev/null 2>&1 & sleep 0.2", *["pgrep -x sleep >/dev/null && echo still running"] * 6]
    rig.agent([*polls, Words("I have waited.")], lambda _: Command("sleep 0.1; cat slug.py"), MEND)
    rig.judge_by_the_copy()
    run = rig.run(engine=engine).ended("done", turns=3)["run"]
    assert [turn["outcome"] for turn in rig.events(run, "turn_ended")] == ["completed", "cut", "completed"]
    assert "cat slug.py` 4 times" in rig.prompts[2]


def test_an_agent_whose_every_call_is_refused_is_stopped_within_a_few_turns(rig):
    rig.agent(lambda request: Tool(f"give_up_{len(request.results)}", {}))
    rig.judge_by_the_copy()
    assert "failed in the same way" in rig.run().ended("stalled", turns=4)["reason"]


def test_a_restart_brings_the_protocol_the_journal_the_directions_and_the_lessons(rig):
    rig.env["SIGNOFF_RESTART_AFTER"] = "1"
    rig.agent([put("slug.py", "pass\n"), Words("I emptied it.")], Words("Hmm."), MEND)
    rig.run().ended("done", turns=3)
    restart = [request for request in rig.requests if request.tools and not request.results][2]
    assert "Begin now" not in restart.text
    for part in ("copes with extra spaces", "Turn 2:", "- Edited slug.py: “I emptied it.”\n", "→ claim refused"):
        assert part in restart.prompt


@pytest.mark.thorough("opencode")
def test_a_full_context_is_announced_and_compacted(rig, engine):
    window = {"opencode": 150_000, "codex": 258_400}[engine]
    prompts = iter([Words("Half.", context=int(window * 0.52)), Words("More.", context=int(window * 0.71))])

    def agent(request):
        if "COMPACTION" in request.prompt:
            return Words("A summary of the session.")
        return next(prompts, None) or mend(request)

    rig.agent(agent)
    rig.judge_by_the_copy()
    outcome = rig.run(engine=engine)
    run = outcome.ended("done", turns=3)["run"]
    assert outcome.err.index("52% full") < outcome.err.index("71% full") < outcome.err.index("compacted")
    assert "Your context is 52% full" in rig.prompts[1]
    last = [request for request in rig.requests if request.model == "agent"][-1]
    assert "A summary of the session." in last.text
    assert "copes with extra spaces" in last.prompt
    assert len(rig.events(run, "session_opened")) == 1


@pytest.mark.thorough("opencode")
def test_an_overflow_that_compaction_does_not_cure_leads_to_a_new_session(rig, engine):
    too_long = HttpError(400, "This model's maximum context length is 9 tokens", code="context_length_exceeded")
    rig.agent(
        lambda request: (
            mend(request)
            if "Begin now" not in request.text
            and "summary" not in request.prompt.lower()
            and "A summary" not in request.text
            else too_long
        )
    )
    rig.judge_by_the_copy()
    run = rig.run(engine=engine).ended("done")["run"]
    assert rig.events(run, "turn_ended")[0]["cause"] == "overflow"
    assert len(rig.events(run, "session_opened")) == 2


@pytest.mark.thorough
def test_a_reply_that_runs_out_of_tokens_goes_on_and_one_error_spoils_nothing(rig):
    rig.agent(
        [put("a.txt", "kept"), Words("I was about to", cut_off=True)], [HttpError(500, "Oops")], [MEND, Words("")]
    )
    rig.run(engine="opencode").ended("done", turns=1)
    assert rig.read("a.txt") == "kept"


@pytest.mark.thorough("opencode")
def test_the_backups_stand_in_for_a_spent_quota_and_a_judge_that_is_down(rig, engine):
    spent = HttpError(429, "Quota spent", {"Retry-After": "3600"}, code="usage_limit_reached")
    rig.agent(lambda request: mend(request) if request.model == "spare" else spent)
    rig.judge = lambda request: HttpError(503, "Down") if request.model == "judge" else Words(YES)
    outcome = rig.run("--model-backup", "spare", "--judge-model-backup", "second", engine=engine)
    outcome.ended("done", turns=1)
    assert [request.model for request in rig.requests] == ["agent", "spare", "spare", "judge", "second"]
    assert "spare" in next(line for line in outcome.err.splitlines()[6:] if line.startswith("Turn 1 "))


@pytest.mark.thorough
def test_with_no_backup_a_quota_is_waited_out_in_plain_sight(rig):
    limit = {"x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": str(int(time.time()) + 3600)}
    rig.agent(lambda _: HttpError(429, "Quota spent", limit, code="usage_limit_reached"), MEND)
    process = rig.start()
    wait_until(lambda: rig.requests)
    run = newest_run(rig)
    wait_until(lambda: "m" in (why := rig.signoff("show", run, "--json").json["reason"]) and ", until " in why)
    assert rig.signoff("cancel", run).code == 0
    finish(process).ended("cancelled", turns=0)
    rig.signoff("resume", run, "--json").ended("done", turns=1)


def test_a_judge_with_a_small_window_gets_less_and_its_outage_costs_no_turn(rig):
    errors = [HttpError(429, "Slow down", {"Retry-After": "0.1"}), HttpError(500, "Down")]
    too_long = HttpError(400, "Maximum context length exceeded")
    rig.judge = lambda request: errors.pop() if errors else too_long if len(request.text) > 12_000 else Words(YES)
    rig.agent(f"seq 20000 > numbers.txt; {MEND}")
    rig.run().ended("done", turns=1)
    assert "title.lower().split()" in rig.judged[-1].text


def test_the_cost_budget_holds_in_mid_turn_and_an_unknown_price_is_named(rig):
    rig.agent(lambda request: Command(f"sleep 0.3; echo {len(request.results)} > n.txt"))
    rig.judge_by_the_copy()
    result = rig.run("--model", "gpt-4o", "--max-cost", "0.05").ended("exhausted", turns=1)
    assert 0.05 <= result["usage"]["cost"] < 0.25, "the turn would never end by itself"
    assert any("no known price for judge" in finding["summary"] for finding in result["findings"])


def test_the_time_budget_holds_in_mid_turn_and_a_lost_session_gives_way_to_the_journal(rig):
    rig.agent("echo kept > a.txt; sleep 60", MEND)
    result = rig.run("--max-time", "8s").ended("exhausted", turns=1)
    assert result["changed"] == ["a.txt"]
    shutil.rmtree(rig.home / ".codex/sessions")
    rig.judge_by_the_copy()
    rig.signoff("resume", result["run"], "--max-time", "1h", "--json").ended("done", turns=2)
    assert "The work so far" in rig.prompts[-1]


@pytest.mark.parametrize("how", ["cancel", signal.SIGTERM, signal.SIGHUP])
@pytest.mark.thorough("[15")
def test_a_stop_ends_all_that_we_started_and_nothing_else(rig, how):
    ticks = rig.signals / "ticks"
    rig.agent(f"touch work.txt; {tick_into(ticks)} sleep 60")
    with subprocess.Popen(["sleep", "60"], cwd=rig.project) as bystander:
        process = rig.start(*["--no-sandbox"] * (how == signal.SIGHUP))
        wait_until(ticks.exists)
        rig.signoff("cancel", cwd=rig.project) if how == "cancel" else process.send_signal(how)
        assert finish(process).ended("cancelled")["changed"] == ["work.txt"]
        at_the_end = ticks.read_text()
        time.sleep(0.3)
        assert (ticks.read_text(), bystander.poll()) == (at_the_end, None)
        bystander.kill()


@pytest.mark.thorough
def test_a_blocked_run_calls_for_a_person_takes_the_answer_and_teaches_the_next(rig):
    told = rig.root / "told"
    rig.write({"signoff.toml": 'on_end = "touch planted"\n'})
    rig.env["SIGNOFF_ON_END"] = f'{{ echo "$SIGNOFF_STATUS $SIGNOFF_REASON"; cat; }} > {shlex.quote(str(told))}; exit 3'
    rig.agent([put("slug.py", "pass\n"), Words("BLOCKED: which $(id) separator?")], MEND)
    outcome = rig.run()
    run = outcome.ended("blocked")["run"]
    first, second = told.read_text().splitlines()
    assert (first, json.loads(second)["run"]) == ("blocked The agent needs a person: which $(id) separator?", run)
    assert "cannot set on_end" in outcome.err
    assert "on_end command exited 3" in outcome.err
    assert "signoff resume" in rig.signoff("say", run, "A", "hyphen.").out
    rig.signoff("resume", run, "--json").ended("done", turns=2)
    assert "A hyphen." in rig.prompts[-1]

    rig.signoff("undo", run)
    rig.signoff("prune", run)
    rig.agent(MEND)
    rig.run().ended("done")
    assert "- Failed, for “`slug` copes with extra spaces.”: Edited slug.py" in rig.prompts[-1]
    assert "- Worked, for" in rig.prompts[-1]
    assert "Forgot 3 lessons" in rig.signoff("memory", "--forget", "-C", rig.project).out


def test_chinese_output_and_a_bad_byte_pass_in_a_locale_that_is_not_utf_8(rig):
    rig.env |= {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    rig.protocol.write_text("## TARGET\n1. 修复空格。\n   Check: `printf '\\377'; grep split slug.py`\n", "utf-8")
    rig.agent([f"printf '你好\\377'; touch 文.txt; {MEND}", Words("完成了。")])
    assert len(rig.run("--verbose").ended("done")["changed"]) == 2


@pytest.mark.thorough
def test_a_full_disk_fails_clearly_and_the_run_resumes_once_there_is_room(rig, pause):
    """Signoff's folder is a small disk of its own, which the agent fills."""
    disk = rig.env["SIGNOFF_HOME"]
    (rig.home / "signoff").mkdir()
    rig.agent(f"head -c 100000 /dev/urandom > data.bin; {pause}; {MEND}", MEND)
    script = """
        "$1" run "$2" -C "$3" --engine codex --no-judge --json &
        until test -e "$4/paused"; do sleep 0.05; done
        cat /dev/zero > "$SIGNOFF_HOME/filler"; touch "$4/go"; wait
        rm "$SIGNOFF_HOME/filler"; cd "$3"; "$1" resume --json && test -s data.bin && "$1" undo >&2
    """
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(16 << 20), "--tmpfs", disk]
    command = [*small_disk, "sh", "-c", script, "sh", BIN / "signoff", rig.protocol, rig.project, rig.signals]
    done = subprocess.run(command, env=rig.env, capture_output=True, text=True, timeout=200)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    first, end = json.JSONDecoder().raw_decode(done.stdout)
    assert (first["status"], "is full" in first["reason"]) == ("failed", True)
    assert json.loads(done.stdout[end:])["status"] == "done"
    assert not (rig.project / "data.bin").exists()


@pytest.mark.thorough
def test_a_request_is_billed_once_and_a_limit_in_a_compaction_keeps_the_session(rig):
    limit = HttpError(429, "Slow down.", {"x-codex-primary-used-percent": "50"})
    limits = [limit]
    rig.agent(["touch a", Words("Half of it.", context=200_000)], [MEND, limit], MEND)
    rig.summarise = lambda _: limits.pop() if limits else Words("A summary.")
    rig.judge_by_the_copy()
    run = rig.run().ended("done", turns=2)["run"]
    assert [event["input"] for event in rig.events(run, "tokens_used")].count(200_000) == 1
    assert (limits, len(rig.events(run, "session_opened"))) == ([], 1)


def test_a_judges_limit_that_outlasts_the_time_budget_ends_the_run_at_once(rig):
    rig.agent(MEND)
    rig.judge = lambda _: HttpError(429, "Come back tomorrow.", {"Retry-After": "86400"})
    assert "Come back tomorrow." in rig.run().ended("exhausted", turns=1)["reason"]


def test_an_echo_of_the_prompt_with_a_done_marker_signs_nothing_off(rig):
    rig.protocol.write_text(protocol(None, "`slug` splits. When it does, write\n   DONE: yes"))
    rig.agent(lambda request: Words(request.prompt) if request.results else Command("date +%N > a"))
    rig.judge = lambda request: Words(request.prompt)
    rig.run("--max-turns", "2").ended("exhausted", turns=2)


@pytest.mark.thorough
def test_a_kill_in_mid_checkpoint_leaves_every_repository_as_it_was(rig):
    project, rig.project = rig.project, rig.root / "library"
    rig.write({"lib.txt": "1"})
    rig.commit()
    rig.project = project
    rig.git("init", "-q")
    rig.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
    rig.commit()
    edited = f"{rig.home}/signoff/state/forks/*/files/*/lib/lib.txt"
    hold = f'test "$1" = write-tree && grep -qs 2 {edited} && mkdir {rig.root}/held && exec sleep 5'
    write_files(rig.root, {"bin/git": f'#!/bin/sh\n{hold}\nexec {shutil.which("git")} "$@"'})
    (rig.root / "bin/git").chmod(0o755)
    rig.env |= {
        "PATH": f"{rig.root}/bin:{rig.env['PATH']}",
        "SIGNOFF_ON_END": f"echo $SIGNOFF_STATUS >> {rig.root}/ends",
    }
    before = picture(project / ".git"), rig.read("lib/.git")
    rig.agent(f"{MEND}; echo 2 > lib/lib.txt")
    process = rig.start()
    wait_until((rig.root / "held").exists)
    process.kill()
    process.wait()
    assert rig.signoff("cancel", cwd=project).code == 0
    assert rig.signoff("resume", "--json", cwd=project).ended("done", turns=1)["changed"] == ["lib/lib.txt", "slug.py"]
    assert (picture(project / ".git"), rig.read("lib/.git")) == before
    assert (rig.root / "ends").read_text().split() == ["cancelled", "done"]
