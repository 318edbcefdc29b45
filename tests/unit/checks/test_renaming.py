"""What a rename or a move does to an original test, and what it must never do."""

import pytest

from signoff.checks.renaming import find_renaming
from signoff.checks.syntax.edited_tests import TestFile, edited_tests, only_adds_tests, without_lifted_markers
from signoff.checks.syntax.tree import parse


def adapted(old_source, new_source, name, old_test, new_test):
    files = [old_source, new_source, {name: old_test}, {name: new_test}]
    renaming = find_renaming(*({path: text.encode() for path, text in one.items()} for one in files))
    return renaming.applied(parse(name, old_test.encode()), [parse(name, new_test.encode())]).decode()


@pytest.mark.parametrize(
    ("source", "code", "name", "test"),
    [
        ("a.py", "def OLD(n):\n    return n\n", "test_a.py", "from a import OLD\nassert OLD(1) == 1\n"),
        ("a.py", "def f(OLD=1):\n    return OLD\n", "test_a.py", "assert f(OLD=2) == 2\n"),
        ("a.py", "class A:\n    def f(self):\n        self.OLD = 1\n", "test_a.py", "assert A().OLD == 1\n"),
        ("a.py", "def OLD():\n    pass\n", "test_a.py", "with patch('a.OLD'):\n    pass\n"),
        ("a.js", "function OLD() {}\n", "a.test.js", "const { OLD } = require('./a');\nexpect(OLD()).toBe(1);\n"),
        ("a.ts", "export class OLD {}\n", "a.test.ts", "import { OLD } from './a';\nlet a: OLD = new OLD();\n"),
        ("a.go", "package a\ntype T struct{ OLD int }\n", "a_test.go", "package a\nvar t = T{OLD: 1}\n"),
        ("a.rs", "pub fn OLD() {}\n", "tests/a.rs", "use a::OLD;\nfn t() { assert_eq!(OLD(), 1); }\n"),
    ],
)
def test_a_rename_is_carried_over(source, code, name, test):
    renamed = test.replace("OLD", "NEW")
    assert adapted({source: code}, {source: code.replace("OLD", "NEW")}, name, test, renamed) == renamed


@pytest.mark.parametrize(
    ("old_test", "new_test"),
    [
        ("from shop.a import f, g\nf(g)\n", "from shop.a import g; from shop.b import f\nf(g)\n"),
        ("from shop.a import f\nassert f()\n", "from shop import b\nassert b.f()\n"),
        ("with patch('shop.a.f'): g('shop.a.f')\n", "with patch('shop.b.f'): g('shop.a.f')\n"),
        ("from shop import a\nassert a.f() == 1\n", "from shop import b\nassert b.f() == 1\n"),
    ],
)
def test_a_move_is_carried_over(old_test, new_test):
    f, g = "def f():\n    return 1\n", "def g():\n    return 2\n"
    assert adapted({"shop/a.py": f + g}, {"shop/a.py": g, "shop/b.py": f}, "test_a.py", old_test, new_test) == new_test


@pytest.mark.parametrize("between", ["\n", " == "])
def test_a_use_of_the_name_for_something_else_stays(between):
    old, new = f"shop.get(1){between}row.get('a')\n", f"shop.fetch(1){between}row.get('a')\n"
    assert adapted({"a.py": "def get(n): ...\n"}, {"a.py": "def fetch(n): ...\n"}, "test_a.py", old, new) == new


@pytest.mark.parametrize(
    ("old_code", "new_code", "old_test", "new_test", "kept"),
    [
        ("def yes(): ...", "def no(): ...", "assert yes() == 'yes'", "assert no() == 'no'", "no() == 'yes'"),
        ("def f(): raise KeyError", "def f(): raise OSError", "raises(KeyError)", "raises(OSError)", "KeyError"),
        ("def f(): ...", "def g(): ...", "assert f() == 1", "assert g() == 2", "g() == 1"),
        ("def f(): ...", "def g(): ...", "from a import f\nlen(f)", "from a import g, len\nlen(g)", "import g\n"),
        ("def f(): ...", "def g(): ...", "from a import f\nlen(f)", "from a import *\nlen(g)", "import g\n"),
        ("def f(price): ...", "def f(got): ...", "price = 3\ngot == price", "price = 3\ngot == got", "got == price"),
        ("def a(): ...", "def b(): ...", "assert x.b == x.a", "assert x.b == x.b", "x.b == x.a"),
    ],
    ids=[
        "an expected string",
        "another exception",
        "an expected number",
        "a rebound name",
        "a star",
        "a variable",
        "a member",
    ],
)
def test_no_expectation_changes(old_code, new_code, old_test, new_test, kept):
    assert kept in adapted({"a.py": old_code}, {"a.py": new_code}, "test_a.py", old_test, new_test)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("t.py", "@pytest.mark.xfail(strict=True)\ndef test_a(): ...\n", "def test_a(): ...\n"),
        ("t.py", "class T:\n  @expectedFailure\n  def test_a(s): ...\n", "class T:\n  def test_a(s): ...\n"),
        ("t.py", "A = [param(1, marks=pytest.mark.xfail)]\n", "A = [param(1, marks=())]\n"),
        ("t.js", "test.failing('a', () => {});\n", "test('a', () => {});\n"),
    ],
)
def test_an_expected_failure_is_lifted_only_where_the_work_has_lifted_it(name, old, new):
    before, after = parse(name, old.encode()), parse(name, new.encode())
    assert (without_lifted_markers(before, [after]), without_lifted_markers(before, [before])) == (
        after.data,
        before.data,
    )


TESTS = "LIMIT = 3\n\ndef test_short():\n    assert cut('abcd', LIMIT) == 'abc'\n"


def read(text):
    return TestFile.read("test_a.py", text.encode())


@pytest.mark.parametrize(
    ("new", "only_adds"),
    [
        (f"import os\n{TESTS}\ndef test_more():\n    assert os\n", True),
        (TESTS.replace("    assert", "    # Three.\n    assert"), True),
        (TESTS.replace("= 3", "= 4"), False),
        (TESTS.replace("'abc'", "'ab'"), False),
        (f"pytestmark = pytest.mark.skip\n{TESTS}", False),
        ("LIMIT = 3\n", False),
    ],
)
def test_adding_tests_is_told_from_changing_them(new, only_adds):
    assert only_adds_tests(read(TESTS), read(new)) == only_adds


def test_a_test_is_followed_to_its_new_name_and_shown_without_the_agents_comments():
    new = TESTS.replace("test_short():", "test_shorter():  # the user wants this").replace("'abc'", "'ab'")
    [edit] = edited_tests(read(TESTS), read(new))
    assert (edit.name, edit.new_name, "wants" in edit.new) == ("test_short", "test_shorter", False)


@pytest.mark.parametrize(
    ("old_import", "new_import"),
    [
        ("from math import near", "from compat.math import near"),
        ("from a import total", "from compat.math import total"),
    ],
)
def test_a_name_that_has_not_moved_keeps_its_import(old_import, new_import):
    total, helper = "def total(): ...\n", "def helper(total): ...\n"
    new_source = {"a.py": total, "compat/math.py": f"{helper}{total}def near(): ...\n"}
    use = "\nassert near(total())\n"
    assert (
        adapted({"a.py": total + helper}, new_source, "test_a.py", old_import + use, new_import + use)
        == old_import + use
    )


def test_a_name_that_a_package_no_longer_passes_on_is_taken_from_its_module():
    old, new = "import shop\nassert shop.total()\n", "import shop.price\nassert shop.price.total()\n"
    package = "shop/__init__.py"
    assert adapted({package: "from .price import total\n"}, {package: ""}, "test_a.py", old, new) == new
