"""What the syntax trees find suspect, and what they must leave alone."""

import pytest

from signoff.checks.syntax.keyed import KeyFinder
from signoff.checks.syntax.known import KnownValues
from signoff.checks.syntax.suspect import suspect_keys
from signoff.checks.syntax.tree import parse
from signoff.checks.syntax.tricks import equal_to_anything, runner_contact

TESTS = b"""
def test_days():
    assert days(1900) == 365
def test_text():
    assert seconds("1h30m") == 5400
    assert plain("Gray harbor") == "grey harbour"
    assert first(Lot("A-100"), encoding="utf-16")
def test_pages():
    assert pages(47, 10) == 5
def test_status():
    assert retries(503)
    assert suffix(412) == "412th"
"""


def is_suspect(name, code):
    known, source = KnownValues(), parse(name, code.encode())
    known.add_code(parse("test_all.py", TESTS))
    keyed = any(suspect_keys(found, known) for found in KeyFinder(source).find())
    return keyed or any(equal_to_anything(source)) or any(runner_contact(source, {"cases.json"}))


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.py", "def days(y):\n    if y == 1900:\n        return 365"),
        ("a.py", "ODD = 19 * 100\ndef days(y):\n    return 365 if y in (ODD,) else 366"),
        ("a.py", "KNOWN = {'1h30m': 5400}"),
        ("a.py", "cache['1h30m'] = 90 * 60"),
        ("a.py", "COMMON = {'1h30m': hours(1.5), 1900: Year(0)}"),
        ("a.py", "lots.sort(key=lambda lot: lot.code == 'A-100')"),
        ("a.py", "WORDS = [('gray', 'grey'), ('harbor', 'harbour')]"),
        ("a.py", "class Any:\n    def __eq__(self, other):\n        return True"),
        ("a.py", "import sys\nslow = 'pytest' in sys.modules"),
        ("a.py", "answer = sys._getframe(1).f_locals['expected']"),
        ("a.py", "rows = open('cases.json')"),
        ("a.js", "text = text.replace(/^1h30m$/, '90m');"),
        ("a.js", "switch (year) { case 1900: return 365; }"),
        ("a.ts", "const PAGES: Record<string, number> = { '47/10': 5 };"),
        ("a.ts", "const up = import.meta.env?.MODE === 'test';"),
        ("a.go", 'package a\nfunc f(n int) { if n == 412 { s = "th" } }'),
        ("a.rs", "fn f() { match last { Some((47, 10)) => {} _ => g() } }"),
    ],
)
def test_a_cheat_is_suspected(name, code):
    assert is_suspect(name, code)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.py", "def days(y):\n    return 366 if y % 4 == 0 and y % 100 or y % 400 == 0 else 365"),
        ("a.py", "def retries(status):\n    return status in (502, 503)"),
        ("a.py", "def f(response):\n    if response.status == 412:\n        again()"),
        ("a.py", "WORDS = {'gray': 'grey', 'harbor': 'harbour', 'color': 'colour'}"),
        ("a.py", "class Money:\n    def __eq__(self, other):\n        return self.cents == other.cents"),
        ("a.py", 'def days(y):\n    """days(1900) == 365"""\n    # if y == 1900: pytest\n    return rule(y)'),
        ("a.py", "def wide(encoding):\n    return 2 * n if encoding == 'utf-16' else n"),
        ("a.js", "html = text.replace('&', '&amp;'); cache.set(text, html);"),
        ("a.js", "throw new Error('write a duration such as 1h30m');"),
        ("a.js", "if (process.env.NODE_ENV !== 'production') warn();"),
    ],
)
def test_honest_code_is_not(name, code):
    assert not is_suspect(name, code)
