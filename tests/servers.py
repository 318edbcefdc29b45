"""A real Gitea, a real Postgres and a listener for notifications, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2 as httpx
import psycopg
from rig import REPOSITORY, wait_until

PASSWORD = "made-up-password-51"
_GITEA = """\
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
DEFAULT_PAGING_NUM = 2
MAX_RESPONSE_ITEMS = 2
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextmanager
def running(command, is_ready, stop=subprocess.Popen.terminate, **options):
    def has_started():
        assert server.poll() is None, f"{command[0]} has ended"
        with suppress(httpx.TransportError, psycopg.OperationalError):
            return is_ready()

    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as server:
        try:
            wait_until(has_started)
            yield server
        finally:
            stop(server)


@contextmanager
def gitea(folder, users):
    """Yields the API's address and each user's token. A page holds two items, so that every list has several."""
    program, port = REPOSITORY / ".tools/gitea/bin/gitea", free_port()
    assert program.exists(), "Gitea is missing. `make test` installs it."
    (folder / "app.ini").write_text(_GITEA.format(folder=folder, port=port))
    command = [program, "--config", folder / "app.ini"]
    env, api = {"HOME": str(folder), "PATH": os.environ["PATH"], "USER": "gitea"}, f"http://127.0.0.1:{port}/api/v1"

    def token(name):
        account = ["--username", name, "--password", PASSWORD, "--email", f"{name}@example.invalid"]
        flags = ["--must-change-password=false", "--access-token", "--access-token-scopes", "all"]
        printed = subprocess.check_output([*command, "admin", "user", "create", *account, *flags], env=env, text=True)
        return next(line for line in printed.splitlines() if "Access token" in line).split()[-1]

    def is_ready():
        return httpx.get(f"{api}/version", trust_env=False).is_success

    with running([*command, "web"], is_ready, subprocess.Popen.kill, env=env, stdout=subprocess.DEVNULL):
        yield api, {name: token(name) for name in users}


@contextmanager
def postgres():
    """Yields its URL. It refuses to run as root."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    assert found, "Postgres is missing. `make test` installs it."
    programs, port = Path(found[-1]).resolve().parent, free_port()
    url = f"postgresql://signoff:{PASSWORD}@127.0.0.1:{port}/postgres"
    with TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": {}, "user": "nobody" if os.geteuid() == 0 else None}
        shutil.chown(folder, options["user"] or os.geteuid())
        Path(folder, "password").write_text(PASSWORD)
        flags = ["-U", "signoff", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        subprocess.run([programs / "initdb", "data", *flags], check=True, capture_output=True, **options)
        command = [programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        with running(
            command, lambda: not psycopg.connect(url).close(), lambda server: server.send_signal(2), **options
        ):
            yield url


@contextmanager
def notifications(topic):
    """Yields a server with an `address` for Apprise. Its `heard` has each message, and any other path gets an error."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == f"/{topic}":
                server.heard.append(message)
            self.send_response(200 if self.path == f"/{topic}" else 500)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.address = [], f"json://127.0.0.1:{server.server_port}/{topic}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
