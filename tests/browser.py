"""The dashboard's server, and a page in the system's Chromium."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright
from rig import REPOSITORY

PATIENCE = 90_000
expect.set_options(timeout=PATIENCE)
AXE = REPOSITORY / ".tools/axe/node_modules/axe-core/axe.min.js"
# axe leaves text undecided where elements overlap, as under a toast, or where it has its background's very colour.
# Such text is measured against the nearest solid background around it.
POOR_CONTRAST = """async (selector) => {
    const {Color, getContrast} = axe.commons.color;
    const colour = (element, property) => new Color().parseString(getComputedStyle(element)[property]);
    const behind = (element) => {
        const own = colour(element, "backgroundColor");
        return own.alpha === 1 ? own : behind(element.parentElement);
    };
    const isFaint = ({element}) => getContrast(behind(element), colour(element, "color")) < 4.5;
    const nodes = (rules) => rules.flatMap((rule) => rule.nodes);
    const parts = [...document.querySelectorAll(selector)];
    if (!parts.length) return [`Nothing matches ${selector}`];
    const faults = [];
    for (const _ of ["the other theme", "this theme"]) {
        Quasar.Dark.toggle();
        const {violations, incomplete} = await axe.run(parts, {runOnly: ["color-contrast"], elementRef: true});
        for (const node of [...nodes(violations), ...nodes(incomplete).filter(isFaint)]) {
            faults.push(`${Quasar.Dark.isActive ? "dark" : "light"}: ${node.html} ${node.any[0].message}`);
        }
    }
    return faults;
}"""


class Server:
    def __init__(self, rig, *command, port=0):
        self.process = rig.spawn(*(command or ("web", "-C", rig.project)), "--no-browser", "--port", port)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.communicate()[1]
        parts = urlsplit(self.url)
        self.port, self.base, self.token = parts.port, f"http://{parts.netloc}", parts.query.removeprefix("token=")


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "Chromium is missing. `make test` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-gpu"]
        )


@contextmanager
def visit(server, **options):
    """At its end, the page must have had no script error and have asked no other site for anything."""
    with chromium() as browser:
        context, faults = browser.new_context(reduced_motion="reduce", **options), []
        context.set_default_timeout(PATIENCE)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page = context.new_page()
        page.on("request", lambda request: request.url.startswith(server.base) or faults.append(request.url))
        page.goto(server.url)
        yield page
        assert faults == []


def new_tab(page, address):
    tab = page.context.new_page()
    tab.goto(address)
    return tab


def settle(page):
    """Wait until the server has taken what was typed or pressed, and the page has drawn its first answer."""
    page.wait_for_function("window.did_handshake")
    page.evaluate("""async () => {
        for (const _ of [1, 2]) {
            await socket.emitWithAck("ack", {client_id: clientId, next_message_id: nextMessageId});
            await new Promise(requestAnimationFrame);
        }
    }""")


def press(page, name):
    page.wait_for_function("window.did_handshake")
    page.get_by_role("button", name=name, exact=True).click()


def fill(page, label, text):
    page.wait_for_function("window.did_handshake")
    page.get_by_label(label, exact=True).fill(text)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path().read_text()


def keep_toasts(page):
    """Until the page is left, no toast times out, so a slow machine cannot miss one."""
    settle(page)
    page.evaluate("""() => {
        const create = Quasar.Notify.create;
        Quasar.Notify.create = (options) => create({...options, timeout: 0});
    }""")


def assert_readable(page, selector):
    """These parts of the page have enough contrast, in both themes."""
    assert AXE.exists(), "axe is missing. `make test` installs it."
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    faults = page.evaluate(POOR_CONTRAST, selector)
    assert not faults, "\n".join(faults)
