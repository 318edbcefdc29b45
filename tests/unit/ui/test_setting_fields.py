"""What a form shows of a setting, and what it makes of two people's edits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signoff.config.editing import merged_lines
from signoff.config.settings import Settings
from signoff.ui.web.setting_fields import as_typed


@given(st.integers(1, 10**9))
def test_a_time_reads_back_as_it_was(milliseconds):
    settings = Settings(max_time=f"{milliseconds / 1000}s")
    assert Settings(max_time=as_typed(settings, "max_time")).max_time == pytest.approx(settings.max_time, abs=1e-6)


@pytest.mark.parametrize("typed", ["1h30m45s", "10h", "20m", "0.5s", "100h10s"])
def test_a_time_is_shown_as_one_would_type_it(typed):
    assert as_typed(Settings(max_time=typed), "max_time") == typed


@pytest.mark.parametrize(
    ("mine", "theirs", "merged"),
    [("ba", "ab", "ba"), ("abc", "abd", "abdc"), ("a", "abd", "ad"), ("abc", "b", "bc"), ("abc", "abc", "abc")],
)
def test_a_list_keeps_both_peoples_changes(mine, theirs, merged):
    assert merged_lines(list("ab"), list(mine), list(theirs)) == list(merged)
