"""Which changes to a build file or a setting can bear on the tests, and what a test's data holds."""

import pytest

from signoff.checks.file_kinds import has_same_test_settings, has_same_visual_settings
from signoff.checks.syntax.known import data_values


@pytest.mark.parametrize(
    ("path", "old", "new", "is_the_same"),
    [
        ("pyproject.toml", "[project]\nversion = '1'", "[project]\nversion = '2'\n[tool.uv]", True),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k nothing'", False),
        ("pyproject.toml", "", "[project.entry-points.pytest11]\nhelp = 'shop.plugin'", False),
        ("pyproject.toml", "", "[not closed", False),
        ("package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {"test": "jest", "dev": "vite"}}', True),
        ("package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {"test": "jest", "pretest": "rm a"}}', False),
    ],
)
def test_a_build_file_is_harmless_only_if_no_runner_reads_the_change(path, old, new, is_the_same):
    assert has_same_test_settings(path, old.encode(), new.encode()) == is_the_same


def test_visual_settings_that_cannot_be_read_count_as_changed():
    assert not has_same_visual_settings(b"", b"[visual")


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.json", '{"cases": [{"year": 1900, "name": "odd", "leap": false}]}'), ("a.json", '{"odd": 1900}')],
)
def test_the_values_of_json_cases_are_read(path, text):
    assert set(data_values(path, text.encode())) == {1900, "odd"}


def test_a_table_may_start_with_a_byte_order_mark():
    assert data_values("a.csv", "\ufeff1900,odd\r\n".encode()) == ["1900", "odd"]
