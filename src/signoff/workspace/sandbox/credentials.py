"""The user's credential stores and sockets, which the sandbox hides."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from signoff.config.classifier import is_secret
from signoff.config.engine_names import ENGINE_LOGINS
from signoff.config.files import write_text
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.core.text import digest, some
from signoff.workspace.sandbox.policy import user_home, xdg_folder

# A place starts with `~`, with `/`, or with a variable. That is left out when it is not set, unless it is XDG's.
# $SUPPORT is where macOS keeps the data of programs. Below it, `?` stands for a space.
_STORES = {
    "ssh": "~/.ssh",
    "gpg": "~/.gnupg $GNUPGHOME",
    "aws": "~/.aws $AWS_SHARED_CREDENTIALS_FILE $AWS_CONFIG_FILE $AWS_WEB_IDENTITY_TOKEN_FILE"
    " $AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "google": "$XDG_CONFIG_HOME/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS ~/.boto ~/.gsutil",
    "azure": "~/.azure $AZURE_CONFIG_DIR $AZURE_FEDERATED_TOKEN_FILE $AZURE_CLIENT_CERTIFICATE_PATH",
    "other clouds": "~/.oci ~/.s3cfg ~/.vault-token ~/.terraform.d/credentials.tfrc.json ~/.pulumi/credentials.json"
    " ~/.fly/config.yml ~/.databrickscfg ~/.cloudflared ~/.wrangler/config $XDG_CONFIG_HOME/.wrangler/config"
    " $XDG_CONFIG_HOME/doctl $XDG_CONFIG_HOME/hcloud $XDG_CONFIG_HOME/rclone $RCLONE_CONFIG"
    " $XDG_CONFIG_HOME/netlify $XDG_DATA_HOME/com.vercel.cli $XDG_CONFIG_HOME/configstore/firebase-tools.json",
    "kubernetes": "~/.kube $KUBECONFIG $XDG_CONFIG_HOME/helm/registry",
    "containers": "~/.docker/config.json $DOCKER_CONFIG/config.json $DOCKER_CERT_PATH"
    " $XDG_CONFIG_HOME/containers/auth.json $REGISTRY_AUTH_FILE",
    "forges": "$XDG_CONFIG_HOME/gh $GH_CONFIG_DIR $XDG_CONFIG_HOME/glab-cli $GLAB_CONFIG_DIR $XDG_CONFIG_HOME/hub"
    " $XDG_CONFIG_HOME/tea $XDG_CONFIG_HOME/github-copilot",
    "git": "~/.git-credentials $XDG_CONFIG_HOME/git/credentials ~/.git-credential-cache ~/.gitcookies ~/.gcm"
    " $XDG_CACHE_HOME/git/credential ~/.netrc ~/_netrc $NETRC",
    "databases": "~/.pgpass $PGPASSFILE ~/.my.cnf ~/.mylogin.cnf",
    "publishing": "~/.pypirc $XDG_CONFIG_HOME/pypoetry/auth.toml $XDG_DATA_HOME/uv/credentials"
    " ~/.cargo/credentials ~/.cargo/credentials.toml $CARGO_HOME/credentials $CARGO_HOME/credentials.toml"
    " ~/.gem/credentials $XDG_DATA_HOME/gem/credentials ~/.m2/settings-security.xml ~/.hex/hex.config"
    " ~/.composer/auth.json $XDG_CONFIG_HOME/composer/auth.json $XDG_CONFIG_HOME/dart/pub-credentials.json"
    " $XDG_CACHE_HOME/huggingface/token $XDG_CACHE_HOME/huggingface/stored_tokens $HF_HOME/token"
    " $HF_HOME/stored_tokens $HF_TOKEN_PATH ~/.kaggle",
    "browsers": "~/.mozilla ~/.thunderbird ~/.librewolf ~/.pki/nssdb/key4.db $XDG_CONFIG_HOME/mozilla"
    " $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/google-chrome-beta $XDG_CONFIG_HOME/chromium"
    " $XDG_CONFIG_HOME/BraveSoftware $XDG_CONFIG_HOME/microsoft-edge $XDG_CONFIG_HOME/vivaldi $XDG_CONFIG_HOME/opera"
    " ~/snap/firefox ~/snap/chromium ~/snap/brave ~/.var/app/org.mozilla.firefox ~/.var/app/com.google.Chrome"
    " ~/.var/app/org.chromium.Chromium ~/.var/app/com.brave.Browser",
    "passwords": "~/.password-store $PASSWORD_STORE_DIR $XDG_DATA_HOME/gopass $XDG_DATA_HOME/kwalletd ~/.1password"
    " $XDG_CONFIG_HOME/op $XDG_CONFIG_HOME/1Password $XDG_CONFIG_HOME/Bitwarden $XDG_CONFIG_HOME/keepassxc"
    " $XDG_CONFIG_HOME/sops/age $SOPS_AGE_KEY_FILE",
    "keychain": "~/Library/Keychains",
    "macOS": "~/Library/Cookies ~/Library/Safari ~/Library/Thunderbird $SUPPORT/Firefox $SUPPORT/Google/Chrome"
    " $SUPPORT/Chromium $SUPPORT/BraveSoftware $SUPPORT/Microsoft?Edge $SUPPORT/Vivaldi $SUPPORT/Arc $SUPPORT/Bitwarden"
    " $SUPPORT/1Password $SUPPORT/pypoetry/auth.toml $SUPPORT/doctl $SUPPORT/com.vercel.cli $SUPPORT/glab-cli"
    " $SUPPORT/sops/age ~/Library/Preferences/netlify ~/Library/Preferences/.wrangler/config ~/.orbstack/run",
    **ENGINE_LOGINS,
    "sockets": "$SSH_AUTH_SOCK $GPG_AGENT_INFO $DOCKER_HOST $CONTAINER_HOST $CONTAINERD_ADDRESS $BUILDKIT_HOST"
    " ~/.docker/run ~/.docker/desktop ~/.colima ~/.lima /run/docker.sock /var/run/docker.sock /run/podman/podman.sock"
    " /run/containerd/containerd.sock /run/k3s/containerd/containerd.sock /run/crio/crio.sock"
    " /run/buildkit/buildkitd.sock /run/libvirt/libvirt-sock /var/lib/incus/unix.socket /var/lib/lxd/unix.socket"
    " /var/snap/lxd/common/lxd/unix.socket",
}
# These hold settings that installs need, such as an index's address, beside tokens.
_MIXED = (
    "~/.npmrc $NPM_CONFIG_USERCONFIG $npm_config_userconfig $XDG_CONFIG_HOME/pnpm/rc ~/.yarnrc ~/.yarnrc.yml"
    " ~/.bunfig.toml $XDG_CONFIG_HOME/.bunfig.toml ~/.cargo/config.toml $CARGO_HOME/config.toml ~/.m2/settings.xml"
    " ~/.gradle/gradle.properties $GRADLE_USER_HOME/gradle.properties ~/.gitconfig $XDG_CONFIG_HOME/git/config"
)
_XDG = {"$XDG_CONFIG_HOME": ".config", "$XDG_DATA_HOME": ".local/share", "$XDG_CACHE_HOME": ".cache"}
_SETTINGS = (
    re.compile(r"<(?P<name>\w+)>(?P<value>[^<\n]+)</"),
    re.compile(r"(?P<name>[\w.-]+)\"?[ \t]*[=: ][ \t]*(?P<quote>[\"'])(?P<value>.*?)(?P=quote)"),
    re.compile(r"(?P<name>[\w.-]+)[ \t]*(?:=|: )[ \t]*(?P<value>[^\s\"'{][^\r\n]*)"),
)
_REFERENCE = re.compile(r"\$\{?(?:env\.)?(\w+)")
_NEEDED = re.compile(r"proxy|(?:registry|server|url|index|signingkey)$", re.IGNORECASE)
_GIT_SECTION_LOGIN = re.compile(r"(?m)(^\[url \"https?://)[^/@\"]+@")


@dataclass(frozen=True)
class Credentials:
    """What a sandbox does about the user's credentials. All paths exist, and hold no link."""

    hidden: tuple[Path, ...] = ()
    cleaned: Mapping[Path, Path] = field(default_factory=dict)
    """For each file that holds both settings and tokens, a copy with no tokens, to be shown in its place."""
    shown: tuple[Path, ...] = ()
    """What `readable` opens inside a folder that stays hidden. It needs a read-only mount of its own."""


def find_credentials(env: Mapping[str, str], workspace: Path, readable: Iterable[str], scratch: Path) -> Credentials:
    """`env` is what the sandbox's processes get. The cleaned copies are written below `scratch`."""
    opened = [Path(name).resolve() for name in readable]
    home = user_home(env).resolve()

    def is_closed(path: Path) -> bool:
        # A variable can name any folder, and the project's own files are there to be worked on.
        is_needed = home.is_relative_to(path) or workspace.is_relative_to(path) or path.is_relative_to(workspace)
        return not is_needed and not any(path.is_relative_to(other) for other in opened)

    hidden = list(filter(is_closed, store_paths(env, *_STORES)))
    cleaned = {}
    for file in filter(is_closed, _existing(_MIXED, env)):
        if (text := _without_tokens(file, env)) is not None:
            cleaned[file] = scratch / "cleaned" / digest(file)
            cleaned[file].parent.mkdir(parents=True, exist_ok=True)
            write_text(cleaned[file], text, private=True)
    covered = [*hidden, Path("/tmp"), *_existing("$XDG_RUNTIME_DIR", env)]
    shown = [path for path in opened if not path.is_relative_to(workspace) and set(path.parents) & set(covered)]
    return Credentials(tuple(hidden), cleaned, tuple(shown))


def store_paths(env: Mapping[str, str], *stores: str) -> list[Path]:
    """Where the stores of these names are on this machine."""
    return _existing(" ".join(_STORES[store] for store in stores), env)


def checked_readable(names: Iterable[str], home: Home) -> tuple[str, ...]:
    """The setting `readable` as whole paths. Raises InputError for one that cannot be opened."""
    paths = []
    for name in names:
        if not os.path.exists(os.path.expanduser(name)):
            raise InputError(f"--readable {name} does not exist.")
        path = Path(name).expanduser().resolve()
        if any(path.is_relative_to(own) for own in (*home.folders, home.legacy_settings_file)):
            raise InputError(f"--readable {name}: Signoff's own files stay hidden.")
        paths.append(str(path))
    return tuple(paths)


def withheld_notice(variables: Sequence[str], credentials: Credentials, env: Mapping[str, str]) -> str | None:
    """What to tell the user when a check fails, or None if nothing was withheld."""
    home = user_home(env).resolve()
    paths = [
        f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
        for path in (*credentials.cleaned, *credentials.hidden)
    ]
    lists = [some(names, 12) for names in (variables, paths) if names]
    if not lists:
        return None
    return (
        f"A check failed, and ran without these secrets: {'; '.join(lists)}. "
        "If it needs one, pass --pass-env NAME or --readable PATH."
    )


def _existing(places: str, env: Mapping[str, str]) -> list[Path]:
    paths = (path for place in places.split() for path in expanded(place, env))
    # A variable is often set to /dev/null, to switch a file off.
    found = (path.resolve() for path in paths if path.is_absolute() and os.path.exists(path))
    return list(dict.fromkeys(path for path in found if not path.is_char_device()))


def expanded(place: str, env: Mapping[str, str]) -> Iterator[Path]:
    """The paths that a place in the form of `_STORES` stands for."""
    start, _, rest = place.partition("/")
    if not start:
        yield Path(place)
    elif start == "~":
        yield user_home(env) / rest
    elif start == "$SUPPORT":
        yield user_home(env) / "Library/Application Support" / rest.replace("?", " ")
    elif start in _XDG:  # not every tool obeys the variable
        yield user_home(env) / _XDG[start] / rest
        yield xdg_folder(env, start.split("_")[1], _XDG[start]) / rest
    else:
        for entry in env.get(start[1:], "").removeprefix("unix://").split(os.pathsep):
            if entry and not entry.startswith("//"):  # the rest of a tcp:// or ssh:// address
                yield (user_home(env) / entry[2:] if entry.startswith("~/") else Path(entry)) / rest


def _without_tokens(file: Path, env: Mapping[str, str]) -> str | None:
    """The file's text with each secret value emptied, or None if it holds none."""

    def emptied(setting: re.Match[str]) -> str:
        name = setting["name"]
        value = setting["value"]
        # A reference to a variable that is withheld goes too, since pnpm and Yarn fail on one that is not set.
        is_passed = (reference := _REFERENCE.match(value)) and reference[1] in env
        if is_passed or _NEEDED.search(name) or not is_secret(name, value):
            return setting[0]
        start, end = (at - setting.start() for at in setting.span("value"))
        return setting[0][:start] + setting[0][end:]

    try:
        text = original = file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    for pattern in _SETTINGS:
        text = pattern.sub(emptied, text)
    text = _GIT_SECTION_LOGIN.sub(r"\1", text)
    return text if text != original else None
