"""Walks each page, presses every control that it finds, and has axe check the contrast of all that appears."""

import signal

import pytest
from browser import Server, assert_readable, keep_toasts, settle, visit
from logged_runs import LoggedRun
from playwright.sync_api import expect
from rig import finish, protocol

from signoff.providers.scripted.script import Words

CONTROLS = "button, summary, a[href], [role=switch], [role=checkbox], .q-select"
WAYS_OUT = ("Cancel", "Close")

# It marks the first control of the top dialog, or else of the page, that has not been pressed.
NEXT_CONTROL = """([selector, pressed]) => {
    const openingOrClosing = "[role=dialog]:not(:has(h2)), [role=dialog] [class*=-leave-active]";
    if (document.querySelector(openingOrClosing)) return null;
    const dialog = [...document.querySelectorAll("[role=dialog]")].at(-1);
    const place = dialog ? dialog.querySelector("h2").textContent : "";
    const nameOf = (one) => {
        const words = one.ariaLabel || one.querySelector(".q-field__label, .block")?.textContent || one.textContent;
        return words.trim() || one.parentElement.textContent.trim();
    };
    const control = [...(dialog ?? document.querySelector("#app")).querySelectorAll(selector)].find((one) =>
        one.checkVisibility() && !one.matches(":disabled, .disabled, .q-field--disabled, [aria-disabled=true]")
        && !pressed.some(([where, name]) => where === place && name === nameOf(one)));
    document.querySelector("[data-next]")?.removeAttribute("data-next");
    control?.setAttribute("data-next", "");
    return [place, control && nameOf(control), control?.matches("a:not([download])") && control.href];
}"""
# A button that leads to another page must not end the walk of this one.
STAY = """() => {
    window.ledTo = [];
    window.open = (address) => ledTo.push(new URL(address, location).href);
    history.go = () => {};
}"""


class Walk:
    def __init__(self, page):
        self.page = page
        self.pressed, self.cancelled, self.toasts, self.links = set(), set(), set(), set()

    def through(self, address):
        pressed, opener = set(), None
        self.open(address)
        assert_readable(self.page, "#app")
        while True:
            found = self.page.wait_for_function(NEXT_CONTROL, arg=[CONTROLS, list(map(list, pressed))])
            dialog, name, link = found.json_value()
            if dialog and (dialog not in self.cancelled or not name):
                self.cancel(dialog)
                pressed |= {(dialog, way_out) for way_out in WAYS_OUT}
                if name:  # it is opened again, for its other controls
                    pressed.discard(opener)
            elif link:
                pressed.add((dialog, name))
                self.links.add(link)
            elif name:
                pressed.add(opener := (dialog, name))
                if name not in WAYS_OUT:
                    self.press()
            else:
                break
        assert_readable(self.page, "#app")  # with every section open
        self.links |= set(self.page.evaluate("ledTo"))
        self.pressed |= {name for _, name in pressed}

    def open(self, address):
        self.page.goto(address)
        keep_toasts(self.page)
        self.page.evaluate(STAY)

    def press(self):
        page = self.page
        control = page.locator("[data-next]")
        is_picker = control.evaluate("one => one.matches('.q-select')")
        dialogs = page.get_by_role("dialog").count()
        control.click()
        if is_picker:
            expect(page.get_by_role("listbox")).to_be_visible()
            assert_readable(self.page, "[role=listbox]")
            page.keyboard.press("Escape")
            expect(page.get_by_role("listbox")).to_have_count(0)
        settle(page)
        # A button is busy until its action ends, which may be waiting for the dialog that it opened.
        page.wait_for_function(
            """before => {
                const dialogs = [...document.querySelectorAll("[role=dialog]")];
                return dialogs.length > before || !(dialogs.at(-1) ?? document).querySelector(".q-btn .q-spinner");
            }""",
            arg=dialogs,
        )
        settle(page)
        self.read_toasts()

    def read_toasts(self):
        kinds = set(self.page.locator(".toast").evaluate_all("all => all.map(one => one.matches('.bad'))"))
        if kinds - self.toasts:
            assert_readable(self.page, ".toast")
            self.toasts |= kinds
        self.page.locator(".toast").evaluate_all("all => all.forEach(one => one.style.display = 'none')")

    def cancel(self, title):
        dialog = self.page.get_by_role("dialog").filter(has=self.page.get_by_role("heading", name=title, exact=True))
        assert_readable(self.page, "[role=dialog]")
        dialog.get_by_role("button", name="Cancel").or_(dialog.get_by_role("button", name="Close")).click()
        expect(dialog).to_have_count(0)
        self.cancelled.add(title)
        settle(self.page)


@pytest.mark.thorough
@pytest.mark.timeout(900)
def test_every_control_answers_and_all_can_be_read_in_both_themes(rig):
    rig.judge = lambda _: Words(protocol())
    rig.env |= {"SIGNOFF_JUDGE_URL": rig.url, "SIGNOFF_JUDGE_MODEL": "judge", "SIGNOFF_ACP_COMMAND": "no-such-agent"}
    rig.write({"protocol.md": protocol(), "slug.py.bak": ""})
    stopped = LoggedRun(rig.store, rig.project).turn({"one.txt": "One.\n"}).end("exhausted")
    done = LoggedRun(rig.store, rig.project).turn({"two.txt": "Two.\n"}, ["verified"]).sign_off()
    server = Server(rig, "web", "-C", rig.project, "--no-worker")
    with visit(server) as page:
        walk = Walk(page)
        paths = page.get_by_role("navigation").get_by_role("link").evaluate_all("all => all.map(one => one.pathname)")
        for path in (*paths, f"/run/{done.id}", f"/run/{stopped.id}"):
            walk.through(server.base + path)
        assert {page.request.get(link, params={"token": server.token}).status for link in walk.links} == {200}
    assert {"A proposal", "Feasibility", "Clean leftovers"} < walk.cancelled
    assert {"Accept", "Launch", "Delete", "Save settings"} < walk.pressed
    assert walk.toasts == {True, False}
    server.process.send_signal(signal.SIGTERM)
    assert finish(server.process).code == 0
