"""The research tools, through the SDK's client. Every name resolves to loopback or to nothing."""

import asyncio
import os
import tomllib
from base64 import b64encode
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
import trustme
from mcp import Client
from research_fixtures import (
    PASSWORD,
    index_fixture,  # noqa: F401
    resolved_fixture,  # noqa: F401
    write,
)
from research_mocks import (
    Answer,
    as_json,
    community,
    python_project,
    redirect,
    serving,
)

from signoff.tools.mcp import addresses, cache, fetch, indexes, server
from signoff.tools.mcp.dependencies import inventory

PROJECT = tomllib.loads(Path(__file__).with_name("research_projects.toml").read_text())
AUTHORITY = trustme.CA()
SERVER = server.build()


def call(tool, fails=False, **arguments):
    async def ask():
        async with Client(SERVER) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(ask())
    text = result.content[0].text
    assert result.is_error == fails, text
    assert PASSWORD not in text
    return text


def as_windows_saves(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


@pytest.fixture
def private_site(index, tmp_path, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    fetch._trust.cache_clear()
    with serving(AUTHORITY.issue_cert("docs.example")) as mock:
        index.routes |= python_project(f"{mock.url}/")
        mock.routes["/"] = redirect("/en/index.html")
        mock.routes["/en/index.html"] = Answer(
            '<nav>Menu <a href="round.html#top">Rounding</a> <a href="../ads/round.html">Rounding</a></nav>'
            f"<main><h1>Welcome</h1><script>track()</script><p>{'Bills are split here. ' * 50}</p></main>"
        )
        mock.routes["/en/round.html"] = Answer(
            "<h1>Setup</h1><pre>```\nInstall it.</pre>"
            "<h2>Rounding</h2><pre>split(10, round_up=True)\n\n# cents &lt; 1</pre>"
        )
        yield mock
    fetch._trust.cache_clear()


@pytest.fixture
def site(private_site, monkeypatch):
    """Here 127.0.0.1 plays a public address, and the rest of loopback the private ones."""
    monkeypatch.setattr(addresses, "is_public", lambda address: str(address) == "127.0.0.1")
    return private_site


@pytest.mark.parametrize("save", [str.encode, as_windows_saves])
def test_docstrings_in_five_languages(save):
    files = {
        "pay/__init__.py": '# licence\n"""Taking money."""\n',
        "pay/bill.py": "class Bill:\n    @cache\n    async def split[T](self, n: T) -> int:  # new\n"
        '        """Fair.\n\n        Loses no cent.\n        """\n    def split_more(self): ...\n',
        "a.ts": "x(); // remark\n/**\n * In TypeScript.\n */\nexport const split = (n: number): number => n;\n",
        "b.js": "class Tab {\n  /** In JavaScript. */\n  split(n) {}\n}\n",
        "c.go": "package c\n\n// unrelated\n\n// In Go.\nfunc (t *Tab) split(n int) {}\n",
        "d.rs": "impl<T> Tab<T> {\n    /// In Rust.\n    /// Twice.\n    #[inline]\n    pub fn split(&self) {}\n}\n",
        ".gitignore": "built/\n",
        "env/pyvenv.cfg": "",
        **{f"{folder}/copy.py": "def split(): ..." for folder in ("built", "env", "node_modules/x")},
    }
    write(files, save)
    Path("latin.py").write_bytes(b"# caf\xe9")
    found = call("search_docstrings", target="split")
    assert "Found 6 definitions" in found
    assert "not UTF-8: 'latin.py'" in found
    assert "Bill.split (pay/bill.py:3)\nasync def split[T](self, n: T) -> int:\nFair.\n\nLoses no cent.\n" in found
    assert "(a.ts:5)\nsplit = (n: number): number =>\nIn TypeScript.\n" in found
    assert "Tab.split (b.js:3)\nsplit(n)\nIn JavaScript.\n" in found
    assert "Tab.split (c.go:6)\nfunc (t *Tab) split(n int)\nIn Go.\n" in found
    assert "Tab.split (d.rs:5)\npub fn split(&self)\nIn Rust.\nTwice.\n" in found
    assert found.endswith("def split_more(self):\n(undocumented)\n</untrusted>")
    assert "Found 2 definitions" in call("search_docstrings", target="pay.Bill.split")
    assert "Bill.split" in call("search_docstrings", target="cent loses")
    assert "(a.ts:5)" in call("search_docstrings", target="typescript")
    assert "## pay (pay/__init__.py:1)\n(module)\nTaking money." in call("search_docstrings", target="pay")
    assert "(copy.py:1)" in call("search_docstrings", target="x.split", codebase_path="node_modules/x")
    assert call("search_docstrings", target="nothing").startswith("No definition")


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("search_docstrings", {"target": "x", "codebase_path": "no\0where"}, "is not a folder"),
        ("search_docstrings", {"target": "?!"}, "no name or word"),
        ("search_package_version", {"package_name": "../tip-jar?x"}, "not a Python package's name"),
        ("search_package_version", {"package_name": "@a/..", "ecosystem": "npm"}, "not an npm package's name"),
        ("search_package_version", {"package_name": "x", "ecosystem": "cargo"}, "'pypi' or 'npm'"),
        ("fetch_official_docs", {"package_name": "x", "max_chars": 10**6}, "20000"),
        ("search_package_examples", {"query": "x" * 301}, "at most 300"),
        ("search_package_examples", {"query": " "}, "at least 1"),
    ],
)
def test_bad_input_is_refused_before_any_request(index, tool, arguments, told):
    assert told in call(tool, fails=True, **arguments)
    assert not index.seen


def test_python_versions(index):
    told = call("search_package_version", package_name="Tip_Jar", ecosystem="PyPI")
    assert "Latest: 2.0.0 (2025-03-07)\nNeeds: Python >=3.10\nSummary: Splits bills\n" in told
    assert "Documentation: https://docs.example/" in told
    assert "- 3.0.0rc1 (2025-05-09)\n- 2.1.0 (2025-04-08) yanked: loses cents\n- 2.0.0 (2025-03-07)\n- 1.10.0" in told
    assert {seen.headers["Authorization"] for seen in index.seen} == {
        "Basic " + b64encode(f"me:{PASSWORD}".encode()).decode()
    }
    plain = call("search_package_version", package_name="old")
    assert "Latest: 0.3 (2015-06-14)\nSummary: Old\nHomepage: https://old.example/" in plain
    assert "- 0.2 (the index gives no date)" in plain
    assert "has no package named absent" in call("search_package_version", fails=True, package_name="absent")


def test_npm_versions_with_a_scopes_registry_and_token(index, monkeypatch):
    monkeypatch.setenv("npm_config_registry", f"{index.url}/elsewhere")
    monkeypatch.setenv("TILL_TOKEN", PASSWORD)
    lines = f"@shop:registry={index.url}/npm/\n//127.0.0.1:{index.port}/npm/:_authToken=${{TILL_TOKEN}}\n"
    write({Path.home() / ".npmrc": lines}, as_windows_saves)
    told = call("search_package_version", package_name="@shop/till", ecosystem="npm")
    assert "Latest: 2.0.0 (2021-02-02)\nNeeds: Node.js >=20" in told
    assert "Source: https://code.example/till\n" in told
    assert "- 3.0.0-beta.1 (2022-03-03)\n- 2.0.0 (2021-02-02)\n- 1.2.0 (2020-01-01) deprecated: use 2" in told
    assert told.count("</untrusted>") == 1
    assert told.endswith("</untrusted>")
    call("search_package_version", fails=True, package_name="other", ecosystem="npm")
    assert [seen.headers.get("Authorization") for seen in index.seen] == [f"Bearer {PASSWORD}", None]


def test_npm_is_asked_when_the_user_sets_no_registry(index, monkeypatch):
    monkeypatch.delenv("npm_config_registry")
    write({"../npmrc": f"registry={index.url}/npm/", "package.json": "{}", ".npmrc": f"registry={index.url}/project/"})
    monkeypatch.setenv("npm_config_globalconfig", str(Path("../npmrc").resolve()))
    indexes._npms_own_registry.cache_clear()
    assert "Latest: 2.0.0" in call("search_package_version", package_name="@shop/till", ecosystem="npm")


@pytest.mark.parametrize(
    ("file", "text"),
    [("uv/uv.toml", '[[index]]\nurl = "{}"\ndefault = true\n'), ("pip/pip.conf", "[global]\nindex-url = {}\n")],
)
def test_the_index_comes_from_the_users_settings(index, monkeypatch, file, text):
    address, file = os.environ["PIP_INDEX_URL"], Path.home() / ".config" / file
    monkeypatch.delenv("PIP_INDEX_URL")
    write({file: text.format(address)}, as_windows_saves)
    assert "from 127.0.0.1" in call("search_package_version", package_name="tip-jar")
    write({file: address})
    assert "cannot be read as settings" in call("search_package_version", fails=True, package_name="tip-jar")


def test_a_login_does_not_follow_a_redirect_to_another_host(index):
    index.routes["/moved/"] = index.routes["/simple/tip-jar/"]
    index.routes["/simple/tip-jar/"] = redirect(f"http://other.example:{index.port}/moved/")
    assert "Summary: Splits bills" in call("search_package_version", package_name="tip-jar")
    assert ["Authorization" in seen.headers for seen in index.seen] == [True, False, False]


def test_the_cache_spares_the_index_and_outlasts_an_outage(index, tmp_path, monkeypatch):
    first = call("search_package_version", package_name="tip-jar")
    index.routes["/simple/tip-jar/"] = Answer(status=503)
    assert call("search_package_version", package_name="tip_jar") == first
    monkeypatch.setattr(cache, "FRESH_FOR", timedelta())
    old = call("search_package_version", package_name="tip-jar")
    assert "an old copy from" in old
    assert "HTTP 503" in old
    assert "Latest: 2.0.0" in old
    stored = b"".join(file.read_bytes() for file in (tmp_path / "cache/signoff/research").iterdir())
    assert b"Splits bills" in stored
    assert PASSWORD.encode() not in stored


def test_a_damaged_or_unwritable_cache_fails_nothing(index, tmp_path, monkeypatch):
    call("search_package_version", package_name="tip-jar")
    for damage in (b"", b"\0\0\0\0\x80\xff", b'\0\0\0\0{"name": 1}'):
        for file in (tmp_path / "cache/signoff/research").iterdir():
            file.write_bytes(damage)
        index.seen.clear()
        assert "Latest: 2.0.0" in call("search_package_version", package_name="tip-jar")
        assert index.seen
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    assert "Latest: 2.0.0" in call("search_package_version", package_name="tip-jar")


def test_offline_slow_and_garbled_services_are_explained(index, monkeypatch):
    index.routes["/npm/portal"] = Answer("<h1>Sign in to the Wi-Fi</h1>")
    assert "could not be read" in call("search_package_version", fails=True, package_name="portal", ecosystem="npm")
    index.routes["/simple/slow/"] = Answer(hangs=True)
    monkeypatch.setattr(fetch, "REQUEST_SECONDS", 0.05)
    assert "did not answer in time" in call("search_package_version", fails=True, package_name="slow")
    monkeypatch.setattr(fetch, "REQUEST_SECONDS", 15)
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"corp=https://me:{PASSWORD}@gone.example/{PASSWORD}/simple")
    offline = "gone.example cannot be reached. This machine may be offline."
    assert offline in call("fetch_official_docs", fails=True, package_name="tip-jar")
    write({"requirements.txt": "tip-jar==1.0"})
    assert f"requirements.txt:1\nLocked: nowhere\nLatest: unknown. {offline}" in call(
        "analyze_dependency", include_latest=True
    )


def test_docs_follow_the_query_to_a_linked_page(site, resolved):
    told = call("fetch_official_docs", package_name="tip-jar", query='how "to round* NEAR(')
    assert f"Source: {site.url}/en/round.html (linked from {site.url}/en/index.html, fetched " in told
    assert "## Rounding\n\n```\nsplit(10, round_up=True)\n\n# cents < 1\n```" in told
    assert "Install it" not in told
    assert [seen.path for seen in site.seen] == ["/", "/en/index.html", "/en/round.html"]
    assert resolved.count("docs.example") == len(site.seen), "a second look-up could give another address"
    assert {seen.headers["Host"] for seen in site.seen} == {f"docs.example:{site.port}"}
    assert not any("Authorization" in seen.headers for seen in site.seen)
    start = call("fetch_official_docs", package_name="tip-jar", max_chars=200)
    assert f"the package's Documentation link, redirected from {site.url}/, fetched" in start
    quoted = start[start.index("# Welcome") : start.index("\n</untrusted>")]
    assert len(quoted) == 200
    assert quoted.startswith("# Welcome\n\nBills are split here.")
    assert "Source: the package's README" in call("fetch_official_docs", package_name="tip-jar", query="currency")
    assert "Nothing that was read matches" in call("fetch_official_docs", package_name="tip-jar", query="zebra")


def test_a_declared_private_address_is_never_asked(private_site):
    told = call("fetch_official_docs", package_name="tip-jar")
    assert "docs.example was refused: it is not a public address." in told
    assert "The README tells of currencies." in told
    assert not private_site.seen


@pytest.mark.parametrize(
    ("location", "told"),
    [
        ("https://inside.example:{}/en/index.html", "not a public address"),
        ("https://both.example:{}/en/index.html", "not a public address"),
        ("http://docs.example:{}/en/index.html", "not HTTPS"),
        ("https://other.example:{}/en/index.html", "certificate of other.example could not be verified"),
        ("https://docs.example:99999/", "Not read"),
        ("https://xn--a.example/", "Not read"),
        ("/", "redirected more than 5 times"),
        ("/huge", "larger than the limit of 4 MB"),
        ("/manual.pdf", "neither HTML nor text"),
    ],
)
def test_where_a_redirect_may_not_lead(site, location, told):
    site.routes["/"] = redirect(location.format(site.port))
    site.routes |= {"/huge": Answer(" " * 5_000_000), "/manual.pdf": Answer("%PDF", kind="application/pdf")}
    assert told in call("fetch_official_docs", package_name="tip-jar")
    assert "/en/index.html" not in [seen.path for seen in site.seen]


def test_a_proxy_is_given_the_checked_address(site, monkeypatch):
    monkeypatch.setattr(cache, "FRESH_FOR", timedelta())
    with serving() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert "Welcome" in call("fetch_official_docs", package_name="tip-jar")
        assert [seen.path for seen in proxy.seen] == [f"127.0.0.1:{site.port}"] * 2
        monkeypatch.setenv("NO_PROXY", "docs.example")
        assert "Welcome" in call("fetch_official_docs", package_name="tip-jar")
        assert (len(proxy.seen), len(site.seen)) == (2, 4)


def test_which_addresses_are_public():
    private = (
        "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 :: ::1 "
        "fe80::1%1 fc00::1 fec0::1 ff0e::1 ::10.1.2.3 ::ffff:10.1.2.3 64:ff9b::10.1.2.3 2002:a01:203:: 2001::1"
    )
    public = ["93.184.215.14", "2606:2800::1", "64:ff9b::93.184.215.14"]
    assert [each for each in [*private.split(), *public] if addresses.is_public(ip_address(each))] == public


def test_examples_are_community_advice(index):
    query = "split a&site=x #1 /ü?"
    told = call("search_package_examples", query=query, max_results=2)
    assert told.startswith("Community advice")
    assert (
        '## Why "split"?\nhttps://questions.example/q/7\nTop answer, by Zoë (score 40, last changed 2020-09-13)' in told
    )
    assert "```\nif a < b:\n    split_up(a)\n```" in told
    assert f"## Bills & Tips\n{index.url}/bills/" in told
    asked = {seen.path: seen.query for seen in index.seen}
    assert asked["/2.3/search/advanced"].items() >= {"q": query, "site": "stackoverflow", "pagesize": "2"}.items()
    assert asked["/2.3/questions/7/answers"]["filter"] == "withbody"
    assert asked["/search/api/v1/"]["q"] == query


def test_examples_when_a_site_refuses_or_asks_for_a_pause(index):
    error = {"error_id": 502, "error_name": "throttle_violation", "error_message": "too many requests"}
    index.routes["/2.3/search/advanced"] = as_json(error, 400)
    told = call("search_package_examples", query="one")
    assert "Stack Overflow could not be searched. It answered: too many requests" in told
    assert "Bills & Tips" in told
    index.routes |= community(backoff=600) | {"/search/api/v1/": Answer(status=403)}
    assert "split_up" in call("search_package_examples", query="two")
    index.seen.clear()
    assert "asked for a pause" in call("search_package_examples", fails=True, query="three")
    assert [seen.path for seen in index.seen] == ["/search/api/v1/"]


@pytest.mark.parametrize("save", [str.encode, as_windows_saves])
def test_every_manifest_and_lock_file(save):
    write({name: file["text"] for name, file in PROJECT.items()}, save)
    told = "\n".join(call("analyze_dependency", package_name=name) for name in ("TIP_jar", "@shop/till", "fork", "own"))
    mentions = [line for line in told.splitlines() if line.startswith(("Declared", "Locked")) and " at " in line]
    assert sorted(mentions) == sorted(line for file in PROJECT.values() for line in file["expect"])
    assert "Problems" not in told
    assert "tip-jar (pypi): risk low" in told
    assert "@shop/till (npm): risk low" in told
    assert "Declared: 5 packages" in call("analyze_dependency")
    assert "Similar names: tip-jar" in call("analyze_dependency", package_name="tipjar")


@pytest.mark.parametrize(
    ("files", "level", "reason"),
    [
        ({"requirements.txt": "tip-jar~=2.0"}, "low", "Latest: 2.0.0 (2025-03-07)"),
        ({"requirements.txt": "tip-jar"}, "medium", "no upper limit and no lock"),
        ({"requirements.txt": "tip-jar==1.10"}, "medium", "From 1.10 to 2.0.0 may be a breaking upgrade"),
        ({"requirements.txt": "tip-jar==1.9"}, "high", "1.9 is yanked: loses cents"),
        ({"requirements.txt": "-c pins\ntip-jar>=2", "pins": "tip-jar==1.10"}, "high", "pins locks no version that"),
        ({"requirements.txt": "-r more\ntip-jar>=2", "more": "tip-jar==1.10"}, "high", "no version in common"),
        ({"a/requirements.txt": "tip-jar~=2.0", "b/constraints.txt": "tip-jar==1.10"}, "low", "b/constraints.txt:1"),
        ({"package.json": '{"dependencies": {"@shop/till": "next"}}'}, "unknown", "no version range"),
        ({"package.json": '{"dependencies": {"@shop/till": "1.2.0"}}'}, "high", "1.2.0 is deprecated: use 2"),
        ({"package.json": '{"dependencies": {"@shop/till": "^0.3.0"}}'}, "medium", "does not allow the latest"),
    ],
)
def test_risk(index, files, level, reason):
    write(files)
    told = call("analyze_dependency", include_latest=True)
    assert f"risk {level}\n" in told
    assert reason in told


def test_broken_files_are_named_and_the_rest_is_read(index, monkeypatch):
    monkeypatch.setattr(inventory, "LARGEST_MEGABYTES", 1)
    files = {
        "requirements.txt": f"-r requirements.txt\n-r ../outside.txt\nno good {PASSWORD}\nown @ file:///own\n",
        "../outside.txt": "outside",
        "pyproject.toml": "[project]\nname = ",
        "Pipfile.lock": '{\n"default": }',
        "setup.cfg": f"\n{PASSWORD}",
        "package.json": "[]",
        "yarn.lock": "<<<<<<< HEAD\n",
        "uv.lock": " " * 1_100_000,
    }
    write(files)
    Path("constraints.txt").write_text("x==1", encoding="utf-16")
    told = call("analyze_dependency", include_latest=True)
    for problem in (
        "requirements.txt includes a file that is missing, or outside",
        "requirements.txt:3 is not valid",
        "pyproject.toml was not read: it has a syntax error",
        "Pipfile.lock was not read: it has a syntax error on line 2",
        "setup.cfg was not read: it has a syntax error on line 2",
        "package.json was not read: it does not have the structure",
        "yarn.lock:1 is not valid",
        "uv.lock was not read: it is larger than the limit",
        "constraints.txt was not read: it is not UTF-8",
    ):
        assert problem in told
    assert "Declared: 1 package" in told
    assert not index.seen


def test_a_long_list_is_bounded_with_the_riskiest_first():
    write({"requirements.txt": "".join(f"p{number}==1\n" for number in range(400)) + "zebra\n"})
    told = call("analyze_dependency")
    assert "Declared: 401 packages" in told
    assert "Give package_name for another" in told
    assert told.index("## zebra") < told.index("## p0")
    assert len(told) < 21_000
