"""Which faults are made in changed lines, and where a stop is put to see whether they run."""

import pytest

from signoff.checks.syntax.changed_code import changed_code
from signoff.checks.syntax.edits import edited
from signoff.checks.syntax.faults import faults_by_line
from signoff.checks.syntax.stops import EXIT, changed_statements
from signoff.checks.syntax.tree import parse

FUNCTIONS = {
    "a.py": "def f(n: int, to: list[int]) -> int:\n    {}\n",
    "a.js": "function f(n, to) {{\n  {}\n}}\n",
    "a.ts": "export function f(n: number, to: 1 | 2): number {{\n  {}\n}}\n",
    "a.go": "package a\nfunc f(n int) int {{\n\t{}\n}}\n",
    "a.rs": "fn f(n: i32) -> i32 {{\n    {}\n}}\n",
}


def change(name, new, old=None):
    return changed_code(parse(name, old and old.encode()), parse(name, new.encode()))


def faults(name, line):
    found = [fault for one in faults_by_line(change(name, FUNCTIONS[name].format(line))) for fault in one]
    data = FUNCTIONS[name].format(line).encode()
    assert not any(parse(name, edited(data, [fault.edit])).root.has_error for fault in found)
    return [fault.description for fault in found]


@pytest.mark.parametrize(
    ("name", "line", "description"),
    [
        ("a.py", "return n < limit", "`<` changed to `<=`"),
        ("a.py", "return n is not None", "`is not` changed to `is`"),
        ("a.py", "if n: go()", "the condition `n` flipped"),
        ("a.py", "to.append(n)", "`to.append(n)` dropped"),
        ("a.py", "n = abs(n)", "`n = abs(n)` dropped"),
        ("a.py", "raise ValueError('no')", "`raise ValueError('no')` dropped"),
        ("a.py", "return scale(n, 1_000)", "`1_000` changed to `1001`"),
        ("a.py", "return to", "`return to` returns nothing"),
        ("a.js", "return n === to;", "`===` changed to `!==`"),
        ("a.js", "return n ? a : b;", "the condition `n` flipped"),
        ("a.ts", "to.total += n;", "`to.total += n;` dropped"),
        ("a.go", "if n >= limit { return n }", "`>=` changed to `>`"),
        ("a.go", "total += n", "`total += n` dropped"),
        ("a.go", "return g(true)", "`true` changed to `false`"),
        ("a.rs", "items.push(n);", "`items.push(n);` dropped"),
        ("a.rs", "n * m", "`*` changed to `+`"),
        ("a.rs", "g(false)", "`false` changed to `true`"),
    ],
)
def test_a_line_gets_its_fault(name, line, description):
    assert description in faults(name, line)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.py", "logger.info('%d left', n - 1)"),
        ("a.py", "if n > 3: log.debug('many')"),
        ("a.py", "text = f'{n + 1} items'"),
        ("a.py", "size: Literal[4]"),
        ("a.py", "time.sleep(2)"),
        ("a.py", "TIMEOUT = 30"),
        ("a.py", "assert n > 0"),
        ("a.py", "return n + 1  # pragma: no cover"),
        ("a.ts", "console.warn(n + 1);"),
        ("a.ts", "let size: 4 | 8;"),
        ("a.go", 'log.Printf("%d", n+1)'),
        ("a.go", "items := make([]int, 0, 16)"),
        ("a.rs", 'log::info!("{}", n + 1);'),
    ],
)
def test_a_line_in_which_a_fault_means_nothing_gets_none(name, line):
    assert faults(name, line) == []


def test_the_message_of_an_error_is_left_alone():
    assert faults("a.py", "raise Refused(n + 1)") == ["`raise Refused(n + 1)` dropped"]


def test_only_lines_whose_code_has_changed_get_faults():
    old = "def f(n):\n    a = n + 1\n    return a * 2\n"
    new = 'def f(n):\n    """Says 1."""\n    a = n+1  # as before\n    return a * 3\n'
    assert [line[0].line for line in faults_by_line(change("a.py", new, old))] == [4]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_stop_goes_into_the_function_and_leaves_the_file_valid(name):
    statements = changed_statements(change(name, FUNCTIONS[name].format("g(n);")))
    stopped = statements.stopping_with(EXIT[statements.source.language], on_import=True)
    assert (len(statements.in_functions), statements.on_import) == (1, [])
    assert not parse(name, stopped).root.has_error


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.py", "import os\n__all__ = ['A']\nclass A:\n    @property\n    def f(self):\n        return 1\n"),
        ("a.js", "const os = require('os');\nconst f = (n) => n + 1;\nmodule.exports = { f };\n"),
        ("a.ts", "import os from 'os';\nexport interface A {}\nexport const f = (n: A) => {\n  return n;\n};\n"),
    ],
)
def test_defining_a_function_does_not_count_as_executing_it(name, code):
    statements = changed_statements(change(name, code))
    assert (len(statements.in_functions), statements.on_import) == (1, [])


def test_a_changed_value_is_executed_on_import():
    assert len(changed_statements(change("a.py", "RATE = 2\n", "RATE = 1\n")).on_import) == 1


@pytest.mark.parametrize(("name", "code"), [("a.go", "package a\nconst rate = 2\n"), ("a.rs", "const RATE: u8 = 2;\n")])
def test_nothing_shows_whether_a_compiled_constant_is_used(name, code):
    assert changed_statements(change(name, code)).has_constants


@pytest.mark.parametrize(("gone", "stops"), [("    g()\n", 1), ("def h():\n    pass\n", 0)])
def test_a_deletion_counts_only_inside_a_function(gone, stops):
    kept = "def f():\n    e()\n"
    assert len(changed_statements(change("a.py", kept, kept + gone)).in_functions) == stops


def test_a_deletion_behind_a_guard_is_reached_with_its_function():
    kept = "def f(n):\n    if n < 0:\n        raise ValueError\n"
    [statement] = changed_statements(change("a.py", kept, f"{kept}    n += 1\n")).in_functions
    assert statement.type == "if_statement"
