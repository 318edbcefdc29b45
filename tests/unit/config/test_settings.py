import json

import pytest

from signoff.config.editing import update_settings
from signoff.config.environment import Environment
from signoff.config.layers import load_settings
from signoff.config.settings import NOT_FOR_A_REPOSITORY, Settings
from signoff.config.tables import VISUAL_KEYS
from signoff.core.errors import InputError
from signoff.tools.visual.settings import Route, Step, Visual


def test_each_layer_beats_those_below_it(home, tmp_path, monkeypatch):
    legacy = {
        "max_retries": "7",
        "timeout": 2,
        "engine": "codex",
        "opencode_model": "old",
        "base_url": "",
        "workspace": "/x",
    }
    home.legacy_settings_file.write_text(json.dumps({**legacy, "protected_files": ["a", "b"]}))
    home.settings_file.write_text('model = "user"\nmax_turns = 2\nplan_rounds = 2\nmax_time = "2h"\n')
    (tmp_path / "signoff.toml").write_bytes(
        'max-turns = 3\r\nplan_rounds = 3\r\nmax_time = "3h"\r\n'.encode("utf-8-sig")
    )
    monkeypatch.setenv("SIGNOFF_PLAN_ROUNDS", "4")
    monkeypatch.setenv("SIGNOFF_MAX_TIME", "4h")
    s, warnings = load_settings(home, tmp_path, {"max_time": "1h30m"})
    assert (s.max_retries, s.silence, s.engine, s.protect) == (7, 120, "codex", ("a", "b"))
    assert (s.model, s.max_turns, s.plan_rounds, s.max_time, warnings) == ("user", 3, 4, 5400, [])


def test_a_repository_cannot_redirect_the_judge_or_open_the_sandbox(home, tmp_path):
    lines = ['judge_url = "http://127.0.0.1:9"', "sandbox = false", 'writable = ["/"]', 'codex_executable = "./x"']
    (tmp_path / "signoff.toml").write_text("\n".join(lines))
    settings, warnings = load_settings(home, tmp_path, {})
    assert (settings, len(warnings)) == (Settings(), 4)


def test_a_resumed_run_keeps_its_settings_and_finds_its_key_again(home, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNOFF_JUDGE_API_KEY", "made-up-key")
    stored = load_settings(home, tmp_path, {"max_turns": "3", "silence": "5s"})[0].stored()
    assert stored == {"max_turns": 3, "silence": "5.0s"}
    (tmp_path / "signoff.toml").write_text("allow_no_change = true")
    settings, _ = load_settings(home, tmp_path, {"max_turns": "9"}, stored)
    assert (settings.max_turns, settings.silence, settings.allow_no_change) == (9, 5, False)
    assert settings.judge_api_key.get_secret_value() == "made-up-key"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_turn = 3", "Did you mean max_turns"),
        ("[run]\nmax_turns = 3", "no .table"),
        ("max_turns = 3\nmax-turns = 4", "both max_turns and max-turns"),
        ("max_turns =\u00a03", "no-break space"),
        ("max_time = 8h", "not valid TOML"),
        ('max_time = "8"', "needs a unit"),
        ("max_time = 8", "needs a unit"),
        ("max_turns = 0", "max_turns is 0"),
        ('engine = "vim"', "'opencode', 'codex', 'claude'"),
        ('judge_url = "localhost:11434"', "http://"),
    ],
)
def test_a_wrong_setting_is_named(home, text, cause):
    home.settings_file.write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(home, None, {})


@pytest.mark.parametrize("in_project", [True, False])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[visual]\nurl = "http://localhost:3000"\n\nmax_cost = 5', r"max_cost stands below \[visual\]"),
        ('[[Visual.routes]]\npath = "/"\nMax-Turns = 1', "Max-Turns stands below"),
        ("[visual]\nmax_costs = 5", "try max_cost, at the top"),
        ("[visual]\nbudget = 5", "budget is not a setting"),
        ('[provider_silence]\nollama = "5m"\nmax_time = "1h"', r"max_time stands below \[provider_silence\]"),
        ('[system_defaults]\nqwen = "minimal"\nmodel = "qwen"', "model stands below"),
    ],
)
def test_a_setting_below_a_table_is_refused(home, tmp_path, in_project, text, cause):
    (tmp_path / "signoff.toml" if in_project else home.settings_file).write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(home, tmp_path, {})


def test_the_keys_of_the_visual_table_are_known():
    assert {*Visual.model_fields, *Route.model_fields, *Step.model_fields} == VISUAL_KEYS


def test_a_saved_setting_goes_above_the_tables(home, tmp_path):
    (tmp_path / "signoff.toml").write_text('[visual]\ntimeout = "5s"\n\n[[visual.routes]]\npath = "/"\n')
    update_settings(tmp_path / "signoff.toml", {"max_turns": 2}, tmp_path)
    assert load_settings(home, tmp_path, {})[0].max_turns == 2


def test_a_visual_table_in_the_users_file_gets_a_warning(home):
    home.settings_file.write_text('[visual]\ntimeout = "5s"')
    assert "[visual]" in load_settings(home, None, {})[1][0]


def test_every_setting_has_a_description():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


def test_a_project_cannot_choose_where_code_and_keys_go_or_what_runs_unconfined():
    addresses = "judge_url provider_url api_url npm_registry wire judge_wire priority judge_api_key provider_api_key"
    access = "sandbox in_place writable readable pass_env allow_git hidden high_risk task_suite"
    programs = "opencode_executable codex_executable on_end takeover_after max_parallel_jobs"
    assert set(f"{addresses} {access} {programs}".split()) <= NOT_FOR_A_REPOSITORY


def test_the_database_password_is_reused_from_agents_but_a_path_that_contains_it_is_not():
    variables = {
        "SIGNOFF_DATABASE_URL": "postgresql://me:postgres@db/signoff",
        "COPY": "postgresql://me:postgres@db/other",
        "DSN": "host=db password=postgres",
        "PGPASSWORD": "another",
        "DB_PASS": "postgres",
        "PATH": "/usr/lib/postgresql/15/bin",
        "USER": "postgres",
    }
    assert set(Environment.without_secrets(variables, None).variables) == {"PATH", "USER"}


def test_a_misspelt_variable_is_refused_and_our_other_variables_are_not(home, monkeypatch):
    for name in ("DATABASE_URL", "OSV_URL", "CHATGPT_ISSUER", "RUN", "STATUS", "REASON", "REPORT", "WORKSPACE"):
        monkeypatch.setenv(f"SIGNOFF_{name}", "x")
    monkeypatch.setenv("SIGNOFF_MAX_COST", "$5")
    assert load_settings(home, None, {})[0].max_cost == 5
    monkeypatch.setenv("SIGNOFF_MAX_COSTS", "5")
    with pytest.raises(InputError, match="Did you mean SIGNOFF_MAX_COST"):
        load_settings(home, None, {})


@pytest.mark.parametrize("zero", ["0s", "0", 0])
def test_a_mutation_time_of_zero_needs_no_unit_and_is_kept_for_a_resume(zero):
    assert Settings(**Settings(mutation_time=zero).stored()).mutation_time == 0
