"""Secrets stay home: keys, variables, credential stores, and files that the judge is not shown."""

import json
import shutil
import socket
import sys
from pathlib import Path

import pytest
from rig import JUDGE_KEY, MEND, NO, QUICK_CHECK, YES, protocol, put

from signoff.config import token_shapes
from signoff.config.classifier import is_secret
from signoff.config.environment import Environment
from signoff.config.keys import save_key
from signoff.config.layers import load_settings
from signoff.config.secrets import judge_key, provider_key, secrets_of
from signoff.config.settings import OPENAI_URL, Settings
from signoff.core.errors import InputError
from signoff.providers.engines.sign_in import by_cloud
from signoff.providers.judges import endpoint_model
from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Words
from signoff.providers.wire.login import find_login
from signoff.workspace.ignore import patterns
from signoff.workspace.sandbox.credentials import checked_readable, find_credentials
from signoff.workspace.unseen import MARK, anchored, quoted_lines, without_lines

OPENAI_KEY, ELSEWHERE = "sk-made-up-for-openai-1", "http://127.0.0.1:9/v1"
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


def test_no_request_of_a_run_or_of_doctor_carries_openais_key_elsewhere(rig):
    del rig.env["SIGNOFF_JUDGE_API_KEY"]
    rig.env["OPENAI_API_KEY"] = OPENAI_KEY
    rig.agent(MEND)
    rig.run("--provider-url", rig.url, "--model", "agent").ended("done")
    judge = ("--judge-url", rig.url, "--judge-model", "judge")
    assert rig.signoff("doctor", "--engine", "codex", *judge, "-C", rig.project).code == 0
    assert len(rig.judged) == 2
    assert not [request for request in rig.requests if OPENAI_KEY in (request.authorization or "")]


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


def test_the_sandbox_hides_credentials_until_they_are_opened(rig, engine):
    logins = {"codex": ".codex/auth.json", "opencode": ".local/share/opencode/auth.json"}
    files = {".ssh/id": "quince-ssh", ".kube/config": "quince-kube", ".aws/config": "opened-aws"}
    files |= {".npmrc": "fund=false\n_authToken=quince-npm-1\n", logins["codex"]: '{"OPENAI_API_KEY": "codex-login"}'}
    write_files(rig.home, files | {logins["opencode"]: '{"x": {"type": "api", "key": "opencode-login"}}'})
    rig.env |= {"SHOP_TOKEN": "quince-shop", "OPEN_TOKEN": "opened-variable", "DOCKER_HOST": f"unix://{rig.root}/d"}
    look = f"(cd; cat {' '.join([*files, logins['opencode']])}; env; test -S {rig.root}/d && echo quince-socket)"
    rig.protocol.write_text(
        protocol(f"{look} > seen.log 2>&1; ! grep -e quince- -e '-login\"' seen.log && {QUICK_CHECK}")
    )
    rig.write({".gitignore": "seen.log\n"})
    rig.agent(f"{look}; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep _TOKEN", MEND)
    with socket.socket(socket.AF_UNIX) as daemon, pytest.MonkeyPatch.context() as patch:
        patch.chdir(rig.root)  # a socket's path must be short
        daemon.bind("d")
        outcome = rig.run("--pass-env", "OPEN_TOKEN", "--readable", rig.home / ".aws", engine=engine)
    run, seen = outcome.ended("done", turns=2)["run"], rig.tool_results
    assert "quince-" not in seen
    assert [word for word in ("opened-aws", "opened-variable", "fund=false") if word not in seen] == []
    assert [name for name in logins if f'{name}-login"' in seen] == [engine]
    [notice] = [event["text"] for event in rig.events(run, "noticed") if "--pass-env" in event["text"]]
    assert [word for word in ("SHOP_TOKEN", "~/.ssh", "~/.npmrc", "--readable") if word not in notice] == []


def count_starts(rig, engine):
    """Returns a function that says how often the engine's server has been started."""
    real, log = shutil.which(engine, path=rig.env["PATH"]), rig.root / "starts/log"
    log.parent.mkdir()
    write_files(rig.root, {"bin/engine": f'#!/bin/sh\necho "$1" >> {log}\nexec {real} "$@"\n'})
    (rig.root / "bin/engine").chmod(0o755)
    rig.env |= {f"SIGNOFF_{engine.upper()}_EXECUTABLE": f"{rig.root}/bin/engine", "SIGNOFF_WRITABLE": str(log.parent)}
    return lambda: log.read_text().count("serve")


def test_an_engine_starts_once_with_the_keys_of_its_models_and_no_other(rig, engine):
    rig.env |= {"MAIN_KEY": "made-up-main-1", "SPARE_KEY": "made-up-spare-1", "THIRD_KEY": "made-up-third-1"}
    file, codex = rig.home / ".config/opencode/opencode.json", rig.home / ".codex/config.toml"
    config = json.loads(file.read_text())
    entry = json.dumps(config["provider"]["scripted"])
    names = {"scripted": "MAIN_KEY", "second": "SPARE_KEY", "third": "THIRD_KEY"}
    config["provider"] = {name: json.loads(entry.replace("made-up", f"{{env:{key}}}")) for name, key in names.items()}
    file.write_text("// a comment\n" + json.dumps(config | {"enabled_providers": list(names)}))
    codex.write_text(codex.read_text() + 'env_key = "MAIN_KEY"\n')
    starts = count_starts(rig, engine)
    rig.protocol.write_text(protocol(f'{QUICK_CHECK} && test -z "$MAIN_KEY$SPARE_KEY"'))
    rig.agent(f"cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep _KEY=; {MEND}")
    rig.run("--model-backup", "second/spare", engine=engine).ended("done", turns=1)
    assert (rig.requests[0].authorization, starts()) == ("Bearer made-up-main-1", 1)
    assert ("SPARE_KEY" in rig.tool_results, "THIRD_KEY" in rig.tool_results) == (engine == "opencode", False)


@pytest.mark.parametrize(("variable", "starts"), [("ACME_API_KEY", 1), ("ODD_TOKEN", 3)])
def test_opencode_gets_the_key_that_only_its_catalogue_names(rig, variable, starts):
    model = {"id": "agent", "name": "agent", "tool_call": True, "limit": {"context": 150_000, "output": 8_000}}
    acme = {"id": "acme", "name": "Acme", "env": [variable], "npm": "@ai-sdk/openai-compatible", "api": rig.url}
    catalogue = {"acme": acme | {"models": {"agent": model | {"release_date": "2026-01-01"}}}}
    settings = {"enabled_providers": ["acme"]}
    write_files(
        rig.home, {"no-models.json": json.dumps(catalogue), ".config/opencode/opencode.json": json.dumps(settings)}
    )
    rig.env |= {variable: "made-up-acme-1", "SHOP_TOKEN": "made-up-shop-1"}
    assert "acme/agent" in rig.signoff("engines", "models", "--engine", "opencode").out
    started = count_starts(rig, "opencode")
    rig.agent(f"env; {MEND}")
    rig.run("--model", "acme/agent", engine="opencode").ended("done", turns=1)
    assert (rig.requests[0].authorization, started()) == ("Bearer made-up-acme-1", starts)
    assert "SHOP_TOKEN" not in rig.tool_results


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


def break_bubblewrap(rig):
    write_files(rig.root, {"broken/bwrap": "#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1\n"})
    (rig.root / "broken/bwrap").chmod(0o755)
    rig.env["PATH"] = f"{rig.root}/broken:{rig.env['PATH']}"


def test_an_agent_that_nothing_confines_starts_only_when_the_user_says_so(rig, engine):
    break_bubblewrap(rig)
    real = shutil.which(engine, path=rig.env["PATH"])
    write_files(rig.root, {f"broken/{engine}": f'#!/bin/sh\ntest "$1" = sandbox && exit 1\nexec {real} "$@"\n'})
    (rig.root / "broken" / engine).chmod(0o755)
    rig.agent(MEND)
    refused = rig.run(engine=engine)
    assert (refused.code in (1, 2), "pass --no-sandbox" in refused.out + refused.err, rig.requests) == (True, True, [])
    allowed = rig.run("--no-sandbox", engine=engine, judge=False)
    allowed.ended("done")
    assert "Nothing confines the agent's commands" in " ".join(allowed.err.split())
    doctor = rig.signoff("doctor", "--engine", engine, "-C", rig.project)
    assert (doctor.code, "a run would be refused" in doctor.out) == (1, True)
    assert sys.platform != "linux" or "  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict\n" in doctor.out


def test_the_demo_needs_no_sandbox(rig):
    break_bubblewrap(rig)
    rig.signoff("demo", "--json").ended("done", turns=3)


def test_a_pattern_may_start_with_a_dot_and_a_slash():
    spec = patterns(anchored(["./data/*", "!./data/open.csv"]))
    assert list(spec.match_files(["data/a.csv", "data/open.csv", "src/data/a.csv"])) == ["data/a.csv"]


@pytest.mark.parametrize("prefix", ["", "E       ", ">   ", "rates.py:12:", "  12 | ", "+"])
def test_a_quoted_line_is_taken_out_whatever_stands_before_it(prefix):
    text = f"{prefix}margin = cost * 1.37\n{prefix}pin=42\nspin=42\n--------"
    quoted = quoted_lines(["    margin = cost * 1.37\n", "pin=42", "--------", "never printed"], [text])
    assert without_lines(text, quoted) == f"{prefix}{MARK}\n{prefix}{MARK}\nspin=42\n--------"


def test_no_line_of_an_unseen_file_reaches_the_judge(rig):
    rig.write({".opencodeignore": "./rates.py\n./build/\nnotes.txt\n", ".gitignore": "build/\nnotes.txt\n"})
    rig.write({"rates.py": "def slug(title):\n    raise ValueError(len('quince margin'))\n\nslug('')\n"})
    rig.write({"build/deep/list.csv": "Ann,quince customer\n", "notes.txt": "a note that is about quince\n"})
    rig.protocol.write_text(protocol("cat build/deep/list.csv notes.txt; head -1 slug.py; python rates.py"))
    account = Words("I read: Ann,quince customer. And: a note that is about quince")
    rig.agent(account, [f"echo '# quince is added' >> rates.py; cp notes.txt copy.txt; {MEND}", account])
    asks = "NEED_EVIDENCE: check_output 1\nNEED_EVIDENCE: read_file rates.py\nNEED_EVIDENCE: search about"
    rig.judge = lambda request: Words(NO if "No more evidence" in request.prompt else asks)
    rig.run("--plan-rounds", 2, "--max-turns", 1).ended("exhausted")
    sent = "\n".join(request.text for request in rig.judged)
    assert [
        word for word in ("Criticise the plan", "No more evidence", "ValueError: 13", MARK) if word not in sent
    ] == []
    assert "quince" not in sent
    assert "\ndef slug(title):" in rig.judged[-1].prompt, "a line that another file shows stays"


def test_an_agent_cannot_hide_its_code_by_repeating_it_in_an_unseen_file(rig):
    rig.agent(f"{MEND}; cp slug.py copy.key; {put('.env', 'x')}")
    rig.run().ended("done")
    assert "title.lower().split()" in rig.judged[0].prompt


MET, KEPT = "[MET] 1 — right\n", "[KEPT] R1 — small\n"


@pytest.mark.parametrize(
    ("answers", "asked_for", "status"),
    [
        ([YES], None, "done"),
        ([f"{MET}DONE: yes", KEPT], "- Restriction 1", "done"),
        ([f"{KEPT}DONE: yes", MET], "- Target 1", "done"),
        ([f"{MET}DONE: yes", "[VIOLATED] R1 — it is large"], "- Restriction 1", "exhausted"),
        ([f"{MET}DONE: no", f"{KEPT}All targets are met."], "- Restriction 1", "exhausted"),
        (["[UNMET] 1 — wrong\nDONE: yes", YES], "- Restriction 1", "exhausted"),
        (["[VIOLATED] R1 — large\nNEED_EVIDENCE: diff .", f"{MET}DONE: yes", "Sorry."], "- Restriction 1", "exhausted"),
        (["[UNMET] 1 — unseen\nNEED_EVIDENCE: diff .", YES], None, "done"),
    ],
)
def test_the_judge_is_asked_once_for_a_missing_ruling_and_silence_takes_nothing_back(rig, answers, asked_for, status):
    rig.judge = lambda _: Words(answers[len(rig.judged) - 1])
    rig.agent(MEND)
    rig.run("--max-turns", 1).ended(status)
    assert len(rig.judged) == len(answers)
    listed = [line.partition(":")[0] for line in rig.judged[-1].prompt.splitlines() if "a line that starts" in line]
    assert listed == ([asked_for] if asked_for else [])
