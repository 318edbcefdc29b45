"""`--notify`, with Apprise's json:// scheme and a server on loopback."""

import pytest
from rig import MEND, protocol, wait_until
from servers import notifications

from signoff.providers.scripted.script import Words

SECRET = "made-up-topic-5e1f"


@pytest.fixture
def listener():
    with notifications(SECRET) as server:
        yield server


def holders_of_the_secret(rig):
    return [file for file in rig.root.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]


def test_a_person_hears_why_a_run_stopped_and_nobody_else_sees_the_address(rig, listener):
    rig.env["MY_CHANNEL"] = listener.address
    rig.protocol.write_text(protocol("env; false"))
    rig.agent(["env", Words("BLOCKED: ask <!channel> or @everyone, see [this](https://a.invalid) *now*")])
    addresses = (f"{listener.address}/down", listener.address, f"{listener.address}?format=markdown")
    outcome = rig.run("--no-judge", *(f"--notify={address}" for address in addresses), judge=False)
    run = outcome.ended("blocked")["run"]
    plain, in_markdown = listener.heard
    assert (plain["title"], plain["type"]) == (f"Signoff: run {run} in a project is blocked", "warning")
    assert ("Reason: " in plain["message"], f"Next: signoff approve {run}" in plain["message"]) == (True, True)
    assert [part for part in ("<!", "@everyone", "](", "https://") if part in plain["message"]] == []
    assert r"\*now\*" in in_markdown["message"]
    assert "address 1 of --notify could not be sent" in outcome.err
    assert SECRET not in outcome.out + outcome.err + "".join(request.text for request in rig.requests)
    assert ("PATH=" in rig.tool_results, holders_of_the_secret(rig)) == (True, [])


@pytest.mark.thorough
@pytest.mark.parametrize("address", [f"slak://{SECRET}", f"slack://{SECRET}", SECRET, " "])
def test_a_bad_address_starts_no_run_and_is_not_shown(rig, address):
    refused = rig.run("--notify", address)
    assert (refused.code, "--notify" in refused.err, SECRET in refused.err) == (2, True, False)
    assert rig.store.runs() == []


@pytest.mark.thorough
def test_a_detached_run_notifies_and_a_resume_asks_for_the_address_again(rig, listener):
    rig.write({"signoff.toml": 'notify = ["json://127.0.0.1:1/planted"]\n'})
    rig.agent("cat $HOME/signoff/state/notify/*; touch a", "touch b", MEND)
    queued = rig.run("--no-judge", "--detach", "--max-turns", "1", "--notify", listener.address, judge=False)
    run = queued.json["run"]
    assert "cannot set notify" in queued.err
    wait_until(lambda: listener.heard)
    assert f"Next: signoff resume {run} --max-turns 2" in listener.heard[0]["message"]
    wait_until(lambda: not list((rig.home / "signoff/state/workers").glob("*")))
    assert (holders_of_the_secret(rig), SECRET in rig.tool_results) == ([], False)
    assert "Pass --notify again" in rig.signoff("resume", run, "--max-turns", "2").err
    rig.env["SIGNOFF_NOTIFY"] = listener.address
    rig.signoff("resume", run, "--max-turns", "3", "--json").ended("done")
    assert [message["type"] for message in listener.heard] == ["warning", "success"]
