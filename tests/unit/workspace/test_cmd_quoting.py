"""The text that `cmd` is given on Windows."""

import pytest

from signoff.workspace.sandbox.quoting import quoted_for_cmd
from signoff.workspace.sandbox.reaper import windows_command_line
from signoff.workspace.sandbox.shell import in_cmd


def test_a_check_reaches_cmd_with_its_own_quotes(monkeypatch):
    monkeypatch.setenv("COMSPEC", r"C:\My Windows\cmd.exe")
    line = windows_command_line(in_cmd('"my python" -c "print(1)"\n\npytest -k "a or b"\n'))
    assert line == r'"C:\My Windows\cmd.exe" /d /s /c ""my python" -c "print(1)" && pytest -k "a or b""'


def test_any_other_program_gets_the_usual_quoting():
    assert windows_command_line(("node", "-e", 'say("a b")')) == r'node -e "say(\"a b\")"'


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        ("tests/test_a.py::test_b", "tests/test_a.py::test_b"),
        ("my tests/a&b.py", '"my tests/a&b.py"'),
        ("%PATH%.py", '""^%"PATH"^%".py"'),
        ("my tests\\", '"my tests\\\\"'),
        ('a"b', '"a""b"'),
        ("", '""'),
    ],
)
def test_a_word_that_we_put_into_a_check_stays_one_word(word, quoted):
    assert quoted_for_cmd(word) == quoted
