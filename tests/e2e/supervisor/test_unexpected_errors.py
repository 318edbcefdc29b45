"""An error that no code expects is reported as itself, and its traceback goes to a file, without secrets."""

import re
from pathlib import Path

import pytest
from rig import JUDGE_KEY, MEND, Outcome

from signoff.config.bugs import report_bug
from signoff.core.redact import Redactor
from signoff.providers.scripted.scratch_home import write_files

# Python imports it as it starts. The function fails only in a process whose command line has the given word.
FAULT = """
import os, sys
if {word!r} in sys.orig_argv:
    import {module} as module

    def faulty(*arguments, **options):
        raise {error}("no answer to " + os.environ["SIGNOFF_JUDGE_API_KEY"])

    module.{function} = faulty
"""


def plant(rig, word, module, function, error):
    write_files(rig.root, {"fault/sitecustomize.py": FAULT.format(**locals())})
    rig.env["PYTHONPATH"] = str(rig.root / "fault")


def outcome_of(process):
    out, err = process.communicate(timeout=200)
    assert "Traceback" not in err
    assert JUDGE_KEY not in out + err
    return Outcome(process.returncode, out, err)


def assert_reported(message, error):
    assert f"{error}: no answer to [redacted]" in message
    trace = Path(re.search(r"Its traceback is in (.*\.log)", message)[1]).read_text()
    assert ("Traceback" in trace, "in faulty" in trace, JUDGE_KEY in trace) == (True, True, False)


def test_a_timeout_inside_a_run_is_no_spent_time_budget(rig):
    plant(rig, "run", "signoff.supervisor.agent", "Agent.take_turn", "TimeoutError")
    result = outcome_of(rig.start()).ended("failed")
    assert_reported(result["reason"], "TimeoutError")
    assert "TimeoutError" in rig.report(result["run"])


def test_an_error_after_the_work_costs_the_run_neither_its_status_nor_its_report(rig):
    plant(rig, "run", "signoff.store.memory", "remember", "ValueError")
    rig.agent(MEND)
    result = outcome_of(rig.start()).ended("done")
    assert_reported("\n".join(finding["summary"] for finding in result["findings"]), "ValueError")
    assert "done" in rig.report(result["run"])


@pytest.mark.parametrize("error", ["ValueError", "TimeoutError"])
def test_any_other_command_names_its_error(rig, error):
    plant(rig, "list", "signoff.store.log", "Store.runs", error)
    outcome = outcome_of(rig.spawn("list"))
    assert outcome.code == 1
    assert_reported(outcome.err, error)


def test_a_queued_run_that_cannot_be_prepared_fails_with_its_error(rig):
    plant(rig, "signoff.workflows.queue", "signoff.supervisor.prepare", "prepare_again", "ValueError")
    run = rig.run("--detach").json["run"]
    assert_reported(outcome_of(rig.spawn("wait", run, "--json")).ended("failed")["reason"], "ValueError")


def test_the_error_is_still_named_where_no_file_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    message = report_bug(KeyError("turn"), tmp_path / "file/folder", Redactor())
    assert ("KeyError: 'turn'" in message, "could not be written" in message) == (True, True)
