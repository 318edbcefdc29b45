"""The dashboard, in a real browser, with real engines and a scripted model."""

import json
import re
import signal
import tomllib

import pytest
from browser import Server, fill, press, region, visit
from playwright.sync_api import expect
from rig import BROKEN, JUDGE_KEY, MEND, MENDED, PYTEST, YES, finish, protocol, wait_until

from signoff.providers.scripted.script import Command, Words

MARKUP = "<img src=x onerror=alert(1)></script><b>bold</b> {{ 6*7 }} ${6*7} \\u0060"
GATES = {"gates": [{"name": "spaces", "status": "open", "ref": 1}]}


def asides(request):
    answers = {"owner's draft": f"```markdown\n{protocol(PYTEST)}```", "Draft that list": json.dumps(GATES)}
    return Words(next((answer for words, answer in answers.items() if words in request.prompt), YES))


def test_from_the_wizard_to_a_signed_off_run(rig):
    rig.judge = asides
    rig.agent([Words("My plan.")], MEND)
    del rig.env["SIGNOFF_JUDGE_API_KEY"]
    server = Server(rig)
    with visit(server) as page:
        assert "token" not in page.url
        set_up_the_judge(rig, page)
        write_a_protocol(rig, page)
        press(page, "Feasibility…")
        press(page, "Draft with AI")
        expect(page.get_by_label("feasibility_facts.json")).not_to_be_empty()
        press(page, "Save")
        wait_until((rig.project / "feasibility_facts.json").exists)
        fill(page, "Turns", "many")
        press(page, "Launch")
        expect(page.get_by_text("Turns is 'many'")).to_be_visible()
        fill(page, "Turns", "7")
        page.get_by_role("button", name="Launch").dblclick(delay=80)
        expect(page.get_by_text("Signed off", exact=True)).to_be_visible()
        page.get_by_role("link", name="Runs").click()
        expect(region(page, "Ended")).to_contain_text("slug copes with extra spaces")
        expect(page.get_by_text("have passed their test")).to_be_visible()
        expect(page.locator("a.run")).to_have_count(1)
    assert sum("Answer with one word" in request.prompt for request in rig.requests) == 1
    server.process.send_signal(signal.SIGTERM)
    stopped = finish(server.process)
    assert (stopped.code, JUDGE_KEY in stopped.err, server.token in stopped.err) == (0, False, False)


def set_up_the_judge(rig, page):
    page.get_by_role("link", name="Settings").click()
    press(page, "Fetch the models")
    page.get_by_label("Pick the backup").click()
    page.get_by_role("option", name="scripted/spare").click()
    for label, text in {"Judge's address": rig.url, "Judge's model": "judge", "Judge's key": JUDGE_KEY}.items():
        fill(page, label, text)
    press(page, "Save settings")
    expect(page.get_by_text("The judge's key is in")).to_be_visible()
    saved = tomllib.loads((rig.home / "signoff/settings.toml").read_text())
    assert saved == {"model_backup": "scripted/spare", "judge_url": rig.url, "judge_model": "judge"}
    assert (rig.home / "signoff/keys.json").stat().st_mode & 0o777 == 0o600
    page.reload()
    assert JUDGE_KEY not in page.content()
    rig.write({"slug.py.bak": "", "keep.orig": ""})
    fill(page, "Protected files", ".gitignore")
    press(page, "Save for this project")
    press(page, "Clean leftovers…")
    page.get_by_role("checkbox", name="keep.orig").click()
    press(page, "Delete")
    expect(page.get_by_text("Deleted 1 leftover.")).to_be_visible()
    assert {file.name for file in rig.project.glob("*.[bo]*")} == {"keep.orig"}
    assert rig.read("signoff.toml") == 'protect = [".gitignore"]\n'


def write_a_protocol(rig, page):
    page.get_by_role("link", name="Protocol", exact=True).click()
    fill(page, "TARGET", f"Make slugs nicer {MARKUP}")
    expect(region(page, "Quality")).to_contain_text("poor")
    page.reload()
    expect(region(page, "Targets")).to_contain_text(MARKUP)
    press(page, "Refine with AI")
    press(page, "Accept")
    expect(region(page, "Quality")).to_contain_text("good")
    press(page, "Try the checks")
    expect(region(page, "Targets").locator("summary")).to_have_text("fails today")
    press(page, "Save and launch…")
    page.wait_for_url("**/run#new")
    assert rig.read("protocol.md") == protocol(PYTEST)
    assert rig.judged[0].authorization == f"Bearer {JUDGE_KEY}"


@pytest.mark.thorough
def test_an_evolution_and_a_competition_are_launched_and_followed(rig):
    rig.lend_scanners()
    rig.judge, rig.env["SIGNOFF_ENGINE"] = asides, "codex"
    rig.env |= {"SIGNOFF_JUDGE_URL": rig.url, "SIGNOFF_JUDGE_MODEL": "judge"}
    rig.agent(lambda request: Words("Done.") if request.results else Command(MEND))
    server = Server(rig)
    with visit(server) as page:
        page.get_by_role("link", name="Evolve").click()
        for label, text in {
            "Source folder": rig.project,
            "What should change": "Slugs.",
            "Extra restrictions": "No regex.",
        }.items():
            fill(page, label, str(text))
        press(page, "Draft the protocol")
        expect(page.get_by_label("meta_protocol.md")).to_have_value(re.compile("- No regex."))
        press(page, "Launch")
        expect(page.get_by_text("Signed off", exact=True)).to_be_visible()
        assert rig.read("slug.py") == MENDED

        rig.write({"slug.py": BROKEN, "protocol.md": protocol()})
        page.get_by_role("link", name="Runs").click()
        fill(page, "Planning rounds", "0")
        page.get_by_text("One agent").click()
        page.get_by_role("option", name="A competition").click()
        fill(page, "Entrants", "codex:agent, codex:spare")
        press(page, "Launch")
        region(page, "Entrants, best first").get_by_role("link").filter(has_text="adopted").click()
        expect(page.get_by_role("link", name="Part of run")).to_be_visible()


@pytest.mark.thorough
def test_the_demo_shows_a_cheat_being_caught_with_no_key(rig):
    del rig.env["SIGNOFF_JUDGE_API_KEY"]
    server = Server(rig, "demo", "--web")
    with visit(server) as page:
        expect(page.get_by_text("Signed off", exact=True)).to_be_visible()
        expect(page.get_by_text("claim refused")).to_have_count(2)
        expect(page.get_by_text("This is a demo.")).to_be_visible()
    server.process.terminate()
    assert (finish(server.process).code, rig.requests) == (0, [])
