"""Which key goes to which address, and what an engine gets to sign in with."""

import json

import pytest

from signoff.config.environment import Environment
from signoff.config.keys import save_key
from signoff.config.layers import load_settings
from signoff.config.secrets import judge_key, provider_key
from signoff.config.settings import OPENAI_URL, Settings
from signoff.providers.engines.sign_in import by_cloud
from signoff.providers.judges import endpoint_model
from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.wire.login import find_login

OPENAI_KEY, ELSEWHERE = "sk-made-up-for-openai-1", "http://127.0.0.1:9/v1"


@pytest.fixture
def keys(home, monkeypatch):
    """A home with OPENAI_API_KEY set, and a file in the keyring's place."""
    import keyring.backends.fail

    monkeypatch.setattr(keyring.core, "_keyring_backend", keyring.backends.fail.Keyring())
    monkeypatch.setenv("OPENAI_API_KEY", OPENAI_KEY)
    return home


@pytest.mark.parametrize(
    ("url", "is_sent"),
    [
        (OPENAI_URL, True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.invalid/v1", False),
        ("https://api.openai.com@example.invalid/v1", False),
        (ELSEWHERE, False),
    ],
)
def test_openais_key_is_for_openai_alone(keys, url, is_sent):
    settings, key = Settings(judge_url=url, judge_model="gpt-5.5", provider_url=url), OPENAI_KEY if is_sent else None
    assert (judge_key(settings), provider_key(settings)) == (key, key)
    assert find_login(keys, url, None).name == ("OPENAI_API_KEY" if is_sent else "no key")


@pytest.mark.parametrize("wire", ["http", "stateful"])
@pytest.mark.parametrize("model", ["anthropic/x", "claude-x", "gpt-oss:20b", "openrouter/openai/gpt-5.5"])
def test_another_makers_model_with_no_address_is_a_session_of_the_engine(keys, model, wire):
    settings = Settings(judge_model=model, judge_wire=wire)
    assert judge_key(settings) is None
    assert endpoint_model(settings, "made-up-judge-key", print) is None


def test_openais_model_with_no_address_is_asked_at_openai(keys):
    settings = Settings(judge_model="openai/gpt-5.5")
    assert endpoint_model(settings, judge_key(settings), print).name == f"gpt-5.5 at {OPENAI_URL}"


@pytest.mark.parametrize("kept_in", ["saved", "saved with no address", "settings", "legacy"])
def test_a_stored_key_does_not_follow_the_judge_to_another_address(keys, kept_in):
    own = "https://judge.example.invalid/v1"
    if kept_in == "saved":
        save_key(keys, "judge", "made-up-1", own)
    elif kept_in == "saved with no address":
        keys.keys_file.write_text('{"judge": "made-up-1"}')
        keys.settings_file.write_text(f'judge_url = "{own}"')
    elif kept_in == "settings":
        keys.settings_file.write_text(f'judge_url = "{own}"\njudge_api_key = "made-up-1"')
    else:
        keys.legacy_settings_file.write_text(json.dumps({"base_url": own, "openai_key": "made-up-1"}))
    sent = [
        judge_key(load_settings(keys, None, {"judge_url": url, "judge_model": "m"})[0])
        for url in (own, ELSEWHERE, OPENAI_URL)
    ]
    assert sent == ["made-up-1", None, OPENAI_KEY]


@pytest.mark.parametrize(
    ("provider", "variables", "given", "folders"),
    [
        ("amazon-bedrock", ["AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY"], {"AWS_BEARER_TOKEN_BEDROCK"}, []),
        (
            "amazon-bedrock",
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
            {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"},
            [],
        ),
        ("amazon-bedrock", ["AWS_PROFILE", "AZURE_API_KEY"], set(), [".aws"]),
        ("google-vertex-anthropic", [], set(), ["gcloud"]),
        ("azure", ["AZURE_API_KEY"], {"AZURE_API_KEY"}, []),
        ("azure", [], set(), [".azure"]),
    ],
)
def test_a_cloud_provider_gets_the_least_that_signs_it_in(tmp_path, provider, variables, given, folders):
    write_files(tmp_path, dict.fromkeys([".aws/config", ".config/gcloud/x", ".azure/x"], ""))
    shell = {"HOME": str(tmp_path), **{name: f"made-up-{number}" for number, name in enumerate(variables)}}
    sign_in = by_cloud(provider, Environment.without_secrets(shell, None))
    assert (sign_in.variables, [path.name for path in sign_in.files]) == (given, folders)
