"""The dashboard's forms launch what they show, save what they say is saved, and lose nothing that is typed."""

import re
import tomllib

import pytest
from browser import Server, assert_readable, fill, keep_toasts, new_tab, press, region, settle, visit
from playwright.sync_api import expect
from rig import YES, protocol

from signoff.providers.scripted.script import Words

PROPOSAL = protocol(target="A model proposed this.")


def judge(request):
    return Words(f"```markdown\n{PROPOSAL}```" if "owner's draft" in request.prompt else YES)


def field(page, label):
    return page.get_by_label(label, exact=True)


def says(page, words):
    expect(page.get_by_text(words).first).to_be_visible()


def choose(page, label, option):
    page.locator(".q-select").filter(has=field(page, label)).click()
    page.get_by_role("option", name=option).click()
    expect(page.get_by_role("listbox")).to_have_count(0)


def users_settings(rig):
    return rig.home / "signoff/settings.toml"


@pytest.fixture
def server(rig):
    rig.judge = judge
    rig.write({"protocol.md": protocol()})
    users_settings(rig).parent.mkdir(exist_ok=True)
    users_settings(rig).write_text(
        f'engine = "codex"\njudge_url = "{rig.url}"\njudge_model = "judge"\nmax_turns = 7\nmax_time = "1h30m45s"\n'
    )
    return Server(rig, "web", "-C", rig.project, "--no-worker")


def test_what_is_shown_is_saved_and_launched(rig, server):
    with visit(server) as page:
        the_wizard_saves_over_a_file_that_has_changed_or_gone(rig, page)
        the_launch_is_what_is_shown(rig, page)
        page.goto(f"{server.base}/settings")
        one_save_takes_the_whole_page(rig, page)


@pytest.mark.thorough
def test_drafts_are_not_dropped_unasked(rig, server):
    with visit(server) as page:
        going_back_from_a_proposal_asks_first(page)
        the_form_follows_another_tabs_draft(server, page)
        page.goto(f"{server.base}/evolve")
        an_evolution_keeps_what_is_typed(rig, page)


def the_wizard_saves_over_a_file_that_has_changed_or_gone(rig, page):
    (rig.project / "protocol.md").unlink()
    says(page, "Not saved: the file is gone")
    press(page, "Save")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert rig.read("protocol.md") == protocol()
    rig.write({"protocol.md": "From an editor."})
    says(page, "Not saved: the file has changed")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("has changed since")
    press(page, "Cancel")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert rig.read("protocol.md") == "From an editor."
    press(page, "Save")
    press(page, "Replace it")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert rig.read("protocol.md") == protocol()


def going_back_from_a_proposal_asks_first(page):
    fill(page, "INPUT", "My draft.")
    press(page, "Refine with AI")
    press(page, "Accept")
    expect(field(page, "INPUT")).to_be_empty()
    fill(page, "INPUT", "My edit.")
    press(page, "Back to my draft")
    expect(page.get_by_role("dialog")).to_contain_text("Your edits to the proposal are lost.")
    expect(field(page, "INPUT")).to_have_value("My edit.")
    press(page, "Go back")
    expect(field(page, "INPUT")).to_have_value("My draft.")


def the_form_follows_another_tabs_draft(server, wizard):
    page = new_tab(wizard, f"{server.base}/run")
    says(page, "This is your unsaved draft")
    press(wizard, "Discard my edits")
    press(wizard, "Discard")
    expect(page.get_by_text("This is your unsaved draft")).to_have_count(0)
    page.close()


def the_launch_is_what_is_shown(rig, page):
    press(page, "Save and launch…")
    expect(region(page, "New run")).to_contain_text("slug copes")
    rig.write({"protocol.md": protocol(target="An editor wrote this.")})
    expect(region(page, "New run")).to_contain_text("An editor wrote this.")
    expect(field(page, "Time")).to_have_value("1h30m45s")
    fill(page, "Turns", "")
    choose(page, "Who works", "A competition")
    fill(page, "Entrants", "no such engine")
    choose(page, "Who works", "One agent")
    fill(page, "Branch", "spaces")
    press(page, "Launch")
    says(page, "“Branch” starts from your last commit")

    rig.commit()
    rig.judge = lambda _: Words("Bananas.")
    press(page, "Launch")
    says(page, "The test failed")
    says(page, "Choose a stronger “Judge's model” in Settings.")
    assert rig.store.runs() == []
    rig.judge = judge
    press(page, "Launch")
    page.wait_for_url(re.compile(r"/run/\w+$"))
    [state] = (rig.store.state(row.run) for row in rig.store.runs())
    assert (state.protocol.targets[0].text, state.protocol.input) == ("An editor wrote this.", "")
    assert (state.limits.max_turns, state.limits.max_time, state.branch.name) == (7, 5445, "spaces")


def one_save_takes_the_whole_page(rig, page):
    fill(page, "Turns", "9")
    fill(page, "Protected files", "../x")
    fill(page, ".opencodeignore", "data/")
    settle(page)
    page.reload()
    keep_toasts(page)
    press(page, "Save settings")
    says(page, "“Protected files” ../x: write it from the top")
    assert_readable(page, ".toast")
    assert not (rig.project / "signoff.toml").exists()

    fill(page, "Protected files", "mine/")
    rig.write({"signoff.toml": 'protect = ["theirs/"]\n', ".opencodeignore": "# Theirs\nlogs/\n"})
    users_settings(rig).write_text(users_settings(rig).read_text().replace("1h30m45s", "2h"))
    press(page, "Save settings")
    says(page, "now has both changes")
    assert_readable(page, ".toast")
    assert tomllib.loads(rig.read("signoff.toml")) == {"protect": ["theirs/", "mine/"]}
    assert rig.read(".opencodeignore") == "# Theirs\nlogs/\ndata/\n"
    assert tomllib.loads(users_settings(rig).read_text())["max_turns"] == 9
    expect(field(page, "Time")).to_have_value("2h")
    expect(page.get_by_text("Not saved")).to_have_count(0)


def an_evolution_keeps_what_is_typed(rig, page):
    fill(page, "Source folder", str(rig.project))
    fill(page, "What should change", "Slugs.")
    fill(page, "Extra restrictions", "--force must stay\n*.md files stay\n- No regex.")
    press(page, "Draft the protocol")
    drafted = field(page, "meta_protocol.md")
    expect(drafted).to_have_value(re.compile(r"- --force must stay\n- \*\.md files stay\n- No regex\.\n"))
    fill(page, "meta_protocol.md", edited := drafted.input_value() + "- Mine.\n")
    settle(page)
    page.get_by_role("link", name="Runs").click()
    expect(region(page, "New run")).to_be_visible()
    page.go_back()
    expect(field(page, "Source folder")).to_have_value(str(rig.project))
    press(page, "Draft the protocol")
    expect(page.get_by_role("dialog")).to_contain_text("Replace your edits?")
    press(page, "Cancel")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(drafted).to_have_value(edited)


@pytest.mark.thorough
def test_settings_that_no_run_could_use_are_refused(rig, server):
    before = users_settings(rig).read_text()
    with visit(server) as page:
        page.get_by_role("link", name="Settings").click()
        choose(page, "Judge's engine", "Claude Code")
        press(page, "Save settings")
        says(page, "two judges: “Judge's engine” names one, and “Judge's address”")
        fill(page, "Judge's address", "")
        choose(page, "Engine", "Your ACP agent")
        press(page, "Save settings")
        says(page, "Name that with “ACP command”.")
        fill(page, "ACP command", "goose acp")
        fill(page, "Custom provider", rig.url)
        fill(page, "Model", "agent")
        press(page, "Save settings")
        says(page, "cannot use “Custom provider”")
        fill(page, "Custom provider", "")
        fill(page, "Protected files", "[z-a]")
        press(page, "Save settings")
        says(page, "a pattern is not valid")
        assert users_settings(rig).read_text() == before

        fill(page, "Protected files", "")
        press(page, "Save settings")
        says(page, "Saved.")
        saved = tomllib.loads(users_settings(rig).read_text())
        assert (saved["engine"], saved["acp_command"], saved["judge_engine"]) == ("acp", "goose acp", "claude")
        fill(page, "Turns", "3")
        press(page, "Discard my edits")
        press(page, "Discard")
        expect(field(page, "Turns")).to_have_value("7")


@pytest.mark.thorough
def test_a_key_is_not_saved_for_an_address_that_the_page_did_not_show(rig, server):
    with visit(server) as page:
        page.get_by_role("link", name="Settings").click()
        fill(page, "Custom provider", "")
        fill(page, "Provider's key", "made-up-key")
        users_settings(rig).write_text(f'provider_url = "{rig.url}"\nmodel = "agent"\n')
        press(page, "Save settings")
        says(page, "The provider's address was changed elsewhere.")
        expect(field(page, "Custom provider")).to_have_value(rig.url)
    assert not (rig.home / "signoff/keys.json").exists()
