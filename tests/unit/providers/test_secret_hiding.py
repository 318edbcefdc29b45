"""Which variables, files and tokens count as secrets, and how they are hidden."""

from pathlib import Path

import pytest
from rig import JUDGE_KEY

from signoff.config import token_shapes
from signoff.config.classifier import is_secret
from signoff.config.environment import Environment
from signoff.config.secrets import secrets_of
from signoff.core.errors import InputError
from signoff.providers.scripted.scratch_home import write_files
from signoff.workspace.ignore import patterns
from signoff.workspace.sandbox.credentials import checked_readable, find_credentials
from signoff.workspace.unseen import MARK, anchored, quoted_lines, without_lines

# In parts, so that no scanner takes this file for a leak.
GITHUB_SHAPED = "ghp_" + "madeUp42" * 4 + "abcd"
SHAPED = [
    GITHUB_SHAPED,
    "glpat-" + "madeUp42xQ7-Lm3Zr9Tk",
    "AKIA" + "MADEUP234567QXZW",
    "sk_live_" + "madeUp42xQ7Lm3Zr9Tk",
    "xoxb-" + "1234567890-1234567890-madeUp42xQ7Lm3Zr9Tk",
    "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "madeUp42xQ7Lm3Zr9Tk+\n" * 6 + "-----END RSA " + "PRIVATE KEY-----",
]


@pytest.mark.parametrize(
    "variable",
    [
        "GITHUB_PAT=made-up",
        "API_TOKEN_PROD=made-up",
        "DB_PASS=x",
        "PGPASSWORD=postgres",
        "MYSQL_PWD=made-up",
        "stripeApiKey=made-up",
        "STRIPE_KEY=4f1c9a77e0",
        "AWS_SECRET_ACCESS_KEY=/madeUp91xQ+/madeUp91xQ+",
        "SERVICE_TOKEN=/madeUp91xQ",
        "DB_PASSWORD=~madeUp91",
        "SLACK_WEBHOOK_URL=https://example.invalid/made-up",
        "DATABASE=postgres://me:made-up@db/x",
        "PIP_INDEX_URL=https://made-up@example.invalid/simple",
        'OPENCODE_CONFIG_CONTENT={"apiKey": "made-up"}',
        f"ANYTHING={GITHUB_SHAPED}",
    ],
)
def test_this_is_a_secret(variable):
    assert is_secret(*variable.split("=", 1))


def test_ordinary_variables_and_what_installs_need_are_passed_on(tmp_path):
    ordinary = {
        "PATH": "/usr/bin:/home/me/keys/bin",
        "PWD": "/home/me/made-up-word",
        "OLDPWD": "/gone/away",
        "SSH_AUTH_SOCK": "/gone/agent.1",
        "SSH_ASKPASS": "ask",
        "XAUTHORITY": "/gone/.Xauthority1",
        "GIT_AUTHOR_NAME": "Me",
        "GIT_CONFIG_KEY_0": "http.version1",
        "GOPRIVATE": "example.invalid/*",
        "TOKENIZERS_PARALLELISM": "false",
        "MAX_TOKENS": "4096",
        "SORT_KEY": "created_at",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
        "SSL_CERT_FILE": "/gone/ca.pem",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json"),
        "DATABASE_URL": "postgres://me@localhost/test",
        "OPENCODE_CONFIG_CONTENT": '{"apiKey": "{env:NAME}"}',
        "https_proxy": "http://me:made-up-1@proxy.example.invalid",
        "PIP_INDEX_URL": "https://me:made-up-2@example.invalid/simple",
        "UV_INDEX_OURS_PASSWORD": "made-up-3",
        "npm_config_registry": "https://me:made-up-4@example.invalid",
    }
    secret = {"UV_PUBLISH_TOKEN": "made-up-5", "COPY": "x made-up-5", "WANTED_TOKEN": "made-up-6"}
    ours = {"SIGNOFF_MAX_TURNS": "1", "OTHER": JUDGE_KEY}
    environment = Environment.without_secrets(ordinary | secret | ours, JUDGE_KEY, ["WANTED_TOKEN"])
    assert environment.variables == ordinary | {"WANTED_TOKEN": "made-up-6"}
    assert environment.withheld == ["COPY", "UV_PUBLISH_TOKEN"]


@pytest.mark.parametrize("name", ["SIGNOFF_JUDGE_API_KEY", "COPY", "NAME=made-up-value"])
def test_pass_env_opens_nothing_of_ours_and_takes_no_value(name):
    with pytest.raises(InputError, match="--pass-env") as error:
        Environment.without_secrets({"SIGNOFF_JUDGE_API_KEY": JUDGE_KEY, "COPY": JUDGE_KEY}, JUDGE_KEY, [name])
    assert "made-up" not in str(error.value)


@pytest.mark.parametrize("token", SHAPED, ids=lambda token: token[:4])
def test_a_token_is_redacted_by_its_shape(tmp_path, token):
    assert secrets_of(tmp_path, None, {}).text(f"login({token}, 1)") == "login([redacted], 1)"


def test_every_rule_for_shapes_works_in_python():
    rules = {rule for _, rule in token_shapes._rules()}
    assert len(rules) > 150
    assert not [token for rule in rules for token in rule.find("nothing here")]


def test_ordinary_code_and_output_stay_readable():
    output = (
        f"commit {'0a1b2c3d4e' * 4} (sourcegraph)\napi_key = settings.provider_api_key_2\npassword='hunter2-in-a-test'"
    )
    sources = [file.read_text() for file in Path(token_shapes.__file__).parent.parent.rglob("*.py")]
    assert [token for text in (output, *sources) for token in token_shapes.find_tokens(text)] == []


def test_a_tests_id_keeps_its_sample_token(tmp_path):
    event = {"output": GITHUB_SHAPED, "cases": [{"id": f"test_parse[{GITHUB_SHAPED}]"}]}
    assert secrets_of(tmp_path, None, {}).data(event) == {**event, "output": "[redacted]"}


def test_credential_stores_are_found_where_their_tools_keep_them(tmp_path):
    stores = ["home/.ssh/id", "home/.ssh/known_hosts", "home/.aws/credentials", "xdg/gh/hosts.yml", "a.yml", "b.yml"]
    write_files(tmp_path, dict.fromkeys([*stores, "home/.codex/auth.json", "project/account.json"], "x"))
    env = {
        "HOME": f"{tmp_path}/home",
        "XDG_CONFIG_HOME": f"{tmp_path}/xdg",
        "KUBECONFIG": f"{tmp_path}/a.yml:{tmp_path}/b.yml:/dev/null",
        "GNUPGHOME": f"{tmp_path}/home",
        "GOOGLE_APPLICATION_CREDENTIALS": f"{tmp_path}/project/account.json",
    }
    readable = [f"{tmp_path}/home/.aws", f"{tmp_path}/home/.ssh/known_hosts"]
    found = find_credentials(env, tmp_path / "project", readable, tmp_path / "scratch")
    hidden = {str(path.relative_to(tmp_path)) for path in found.hidden if path.is_relative_to(tmp_path)}
    assert hidden == {"home/.ssh", "xdg/gh", "a.yml", "b.yml", "home/.codex/auth.json"}
    assert tmp_path / "home/.ssh/known_hosts" in found.shown
    assert Path("/dev/null") not in found.hidden


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".npmrc", "registry=https://npm.example.invalid/\nalways-auth=true\n//npm.example.invalid/:_authToken=@"),
        (".npmrc", "//npm.example.invalid/:_authToken=${PASSED}\n//other.example.invalid/:_password=@\n"),
        (".yarnrc.yml", 'npmRegistryServer: "https://npm.example.invalid"\nnpmAuthToken: "@"\n'),
        (".bunfig.toml", '[install]\nregistry = { url = "https://npm.example.invalid", token = "@" }\n'),
        (".m2/settings.xml", "<url>https://example.invalid</url><username>me</username><password>@</password>"),
        (".gitconfig", "[user]\n  name = Me\n  signingkey = 0A1B2C3D4E\n[http]\n  extraHeader = @\n"),
    ],
)
def test_a_file_with_an_address_and_a_token_keeps_the_address(tmp_path, name, text):
    write_files(tmp_path, {name: text.replace("@", "made-up-7c1d")})
    found = find_credentials({"HOME": str(tmp_path), "PASSED": "x"}, tmp_path / "project", [], tmp_path / "scratch")
    assert found.cleaned[tmp_path / name].read_text() == text.replace("@", "")


@pytest.mark.parametrize(("name", "cause"), [("~/nothing", "does not exist"), ("~/signoff/state", "stay hidden")])
def test_a_path_that_cannot_be_made_readable_is_refused(home, name, cause):
    with pytest.raises(InputError, match=cause):
        checked_readable([name], home)


def test_a_pattern_may_start_with_a_dot_and_a_slash():
    spec = patterns(anchored(["./data/*", "!./data/open.csv"]))
    assert list(spec.match_files(["data/a.csv", "data/open.csv", "src/data/a.csv"])) == ["data/a.csv"]


@pytest.mark.parametrize("prefix", ["", "E       ", ">   ", "rates.py:12:", "  12 | ", "+"])
def test_a_quoted_line_is_taken_out_whatever_stands_before_it(prefix):
    text = f"{prefix}margin = cost * 1.37\n{prefix}pin=42\nspin=42\n--------"
    quoted = quoted_lines(["    margin = cost * 1.37\n", "pin=42", "--------", "never printed"], [text])
    assert without_lines(text, quoted) == f"{prefix}{MARK}\n{prefix}{MARK}\nspin=42\n--------"
