"""Who gets into the dashboard."""

import http.client
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from browser import Server, download, fill, new_tab, visit
from logged_runs import LoggedRun
from playwright.sync_api import expect

from signoff.ui.web.access import load_token

SOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport="
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def ask(server, path, headers=None, method="GET"):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")


def with_proof(path, proof):
    return f"{path}{'&' if '?' in path else '?'}{proof}"


@contextmanager
def other_app():
    """Another server on 127.0.0.1, such as one that the agent wrote. It keeps the headers that it is sent."""
    received = []

    class Keeper(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(dict(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<p>An app.</p>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Keeper) as app:
        threading.Thread(target=app.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{app.server_port}/", received
        app.shutdown()


def test_only_our_own_pages_and_the_token_get_in(rig):
    run = LoggedRun(rig.store, rig.project).turn({"new.txt": "A line.\n"}).end("exhausted").id
    files = [f"/run/{run}/{name}" for name in ("report.md", "change.patch", "log.txt")]
    paths = ["/", "/wizard", "/run", "/evolve", "/settings", f"/run/{run}", *files, f"{SOCKET}polling"]
    server = Server(rig, "web", "-C", rig.project, "--no-worker")
    with visit(server) as page:
        asked = []
        page.context.on("request", lambda request: asked.append(request.url))
        reloads_new_tabs_and_downloads_work(server, page, run)
        what_another_server_is_sent_opens_nothing(server, page, paths)
    used = [urlsplit(url) for url in asked if "ticket=" in url]
    assert {ask(server, f"{url.path}?{url.query}")[0] for url in used} == {401}
    the_token_opens_every_route(server, paths)
    a_ticket_is_for_one_read(server)
    taken = rig.signoff("web", "--no-browser", "--port", server.port)
    assert (taken.code, "--port" in taken.err) == (2, True)


def reloads_new_tabs_and_downloads_work(server, page, run):
    assert page.url == f"{server.base}/"
    page.reload()
    fill(page, "TARGET", "- It goes through the socket.")
    expect(page.get_by_text("Not saved")).to_be_visible()
    tab = new_tab(page, f"{server.base}/run/{run}?token=wrong#top")
    expect(tab).to_have_url(f"{server.base}/run/{run}#top")
    with tab.expect_download() as started:
        assert run in download(tab, "Download the report")
    assert server.token not in started.value.url + tab.content()
    with tab.expect_download() as started:
        tab.evaluate("address => { location.href = address }", f"/run/{run}/change.patch")
    assert "+A line." in started.value.path().read_text()


def what_another_server_is_sent_opens_nothing(server, page, paths):
    with other_app() as (address, received), page.context.expect_page() as opened:
        page.evaluate("address => { window.open(address) }", address)
        expect(opened.value.get_by_text("An app.")).to_be_visible()
    assert server.token not in str(received) + opened.value.evaluate("JSON.stringify([document.cookie, localStorage])")
    replayed = received[0] | {"Host": f"127.0.0.1:{server.port}", "Origin": server.base}
    assert {ask(server, path, replayed)[0] for path in paths} == {401}
    assert ask(server, "/ticket", replayed, "POST")[0] == 401
    assert ask(server, f"{SOCKET}websocket", replayed | UPGRADE)[0] == 403


def the_token_opens_every_route(server, paths):
    token = f"token={server.token}"
    assert {ask(server, with_proof(path, token))[0] for path in paths} == {200}
    assert {ask(server, f"/?{proof}")[0] for proof in ("token=", "token=%ff", "ticket=")} == {401}
    for foreign in ({"Host": "example.invalid"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
        assert ask(server, f"/?{token}", foreign)[0] == 403
    for origin, status in {server.base: 101, "http://example.invalid": 403}.items():
        assert ask(server, f"{SOCKET}websocket&{token}", UPGRADE | {"Origin": origin})[0] == status


def a_ticket_is_for_one_read(server):
    ticket = "ticket=" + ask(server, f"/ticket?token={server.token}", method="POST")[1]
    assert ask(server, f"/ticket?{ticket}", method="POST")[0] == 401
    assert ask(server, f"{SOCKET}polling&{ticket}")[0] == 401
    assert ask(server, f"{SOCKET}websocket&{ticket}", UPGRADE)[0] == 403
    assert [ask(server, f"/run?{ticket}")[0] for _ in range(2)] == [200, 401]


def test_a_token_that_was_once_a_cookie_is_replaced(home):
    (home.state / "dashboard-token").write_text(earlier := "a" * 43)
    token = load_token(home)
    assert earlier != token == load_token(home)
