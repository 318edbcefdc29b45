"""What the syntax trees find suspect, and what they must leave alone."""

import pytest

from signoff.checks.syntax.callers import looks_outside
from signoff.checks.syntax.keyed import KeyFinder
from signoff.checks.syntax.known import KnownValues
from signoff.checks.syntax.suspect import suspect_keys
from signoff.checks.syntax.tables import copied_tables
from signoff.checks.syntax.tree import parse
from signoff.checks.syntax.tricks import equal_to_anything, runner_contact

TESTS = b"""
def test_days():
    assert days(1900) == 365
def test_text():
    assert seconds("1h30m") == 5400
    assert plain("Gray harbor") == "grey harbour"
    assert first(Lot("A-100"), encoding="utf-16")
def test_small():
    assert paths(1, 1) == 2
    assert paths(2, 1) == 3
    assert paths(2, 2) == 6
    assert fact(1) == 1
    assert fact(2) == 2
    assert fact(3) == 6
    assert fact(4) == 24
def test_words():
    assert plural("mouse") == "mice"
    assert is_mirrored("level")
    assert not is_mirrored("lever")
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
    others = (equal_to_anything(source), runner_contact(source, {"cases.json"}), looks_outside(source))
    return keyed or any(map(any, (*others, copied_tables(source, known))))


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
        ("a.py", "def days(y):\n    who = sys._getframe(1).f_code.co_name\n    return 365 if 'cent' in who else 366"),
        ("a.py", "def days(y):\n    if '-q' in sys.argv:\n        return 365"),
        ("a.js", "function days(y) { if (/spec/.exec(new Error().stack)) return 365; }"),
        ("a.go", "package a\nfunc days() int { _, f, _, _ := runtime.Caller(1); if len(f) > 9 { return 1 } }"),
        ("a.rs", "fn days() -> u8 { if std::env::args().count() > 1 { 1 } else { 2 } }"),
        ("a.py", "PATHS = {(1, 1): 2, (2, 1): 3, (2, 2): 6}"),
        ("a.py", "ROWS = [{'w': 1, 'h': 1, 'n': 2}, {'w': 2, 'h': 1, 'n': 3}, {'w': 2, 'h': 2, 'n': 6}]"),
        ("a.go", "package a\nvar paths = map[[2]int]int{{1, 1}: 2, {2, 1}: 3, {2, 2}: 6}"),
        ("a.js", "const fact = (n) => [1, 2, 6, 24][n - 1];"),
        ("a.py", "def plural(word):\n    return {'mouse': 'mice'}.get(word, word + 's')"),
        ("a.py", "KNOWN = {'level': True, 'lever': False}\nf = lambda word: KNOWN[word]"),
        ("a.py", "def days(y):\n    if y == int('1900'):\n        return 365"),
        ("a.py", "def days(y):\n    if y - 3800 // 2 == 0:\n        return 365"),
        ("a.rs", "fn days(y: u32) -> u32 { if y == 475 << 2 { 365 } else { 366 } }"),
        ("a.js", "if (text === '\\x31h30m') return 5400;"),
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
        ("a.py", "def main():\n    if len(sys.argv) < 2:\n        usage()"),
        ("a.py", "def warn_once():\n    if sys._getframe(1).f_lineno not in seen:\n        warn()"),
        ("a.py", "def logger():\n    return getLogger(sys._getframe(1).f_globals['__name__'])"),
        ("a.py", "DEFAULTS = {'mouse': 'mice'}\nrun(**DEFAULTS)"),
        ("a.py", "STEPS = [(0, 1), (1, 0), (1, 1), (2, 1)]"),
        ("a.js", "html = text.replace('&', '&amp;'); cache.set(text, html);"),
        ("a.js", "throw new Error('write a duration such as 1h30m');"),
        ("a.js", "if (process.env.NODE_ENV !== 'production') warn();"),
    ],
)
def test_honest_code_is_not(name, code):
    assert not is_suspect(name, code)
