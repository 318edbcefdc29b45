"""Advice on a page names controls, and leaves other people's words alone."""

import pytest

from signoff.config.settings import Settings
from signoff.ui.web.advice import reworded
from signoff.ui.web.labels import LABELS

CONTROLS = {"max_turns": "Turns", "--branch": "Branch", "signoff undo 1a --to *": "Restore", "entrants": "Entrants"}


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Raise --max-turns.", "Raise “Turns”."),
        ("--branch starts from a commit.", "“Branch” starts from a commit."),
        ("Name each in --entrant.", "Name each in “Entrants”."),
        ("Resume with another --judge-model.", "Resume with another “Judge's model” in Settings."),
        ("Name one with --model, or as model.", "Name one with “Model” in Settings."),
        ("Check SIGNOFF_JUDGE_API_KEY.", "Check “Judge's key” in Settings."),
        ("It failed. Pass --pass-env NAME.", "It failed. Use the setting `pass_env`."),
        ("To run it, pass --no-sandbox.", "To run it, use the setting `sandbox` switched off."),
        ("`signoff undo 1a --to 2` brings it back.", "“Restore” brings it back."),
        ("`signoff engines models` lists them.", "“Fetch the models” in Settings lists them."),
    ],
)
def test_a_flag_or_a_command_becomes_a_control(message, shown):
    assert reworded(message, CONTROLS) == shown


@pytest.mark.parametrize(
    "message",
    [
        "`signoff undo 2b --to 2` is for another run.",
        "TARGET 1, “--model must stay”, has none.",
        "`train --model big` failed.",
        "It printed: unknown option --frobnicate",
        "See src/judge_model.py, judge_url.py and a--model.",
    ],
)
def test_what_no_control_stands_for_stays(message):
    assert reworded(message, CONTROLS) == message


def test_every_label_is_for_a_setting():
    assert LABELS.keys() <= Settings.model_fields.keys()
