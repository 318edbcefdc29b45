"""Tries each thing that a run needs, and says how to mend what fails."""

import shutil
import sys
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from signoff.config.engine_names import executable_setting
from signoff.config.home import Home
from signoff.config.prompts import render
from signoff.config.secrets import judge_key, provider_key, secrets_of
from signoff.config.settings import Settings
from signoff.core.errors import InputError, SignoffError
from signoff.core.limits import Limits
from signoff.core.protocol.model import Protocol, Target
from signoff.core.text import one_line
from signoff.core.verdict import parse_verdict
from signoff.providers.engines import engine_spec, engine_specs
from signoff.providers.engines.base import Engine
from signoff.providers.engines.locate import find, passed_over, preferred
from signoff.providers.engines.sign_in import login_command
from signoff.providers.judges import endpoint_model, engine_model
from signoff.providers.launcher import Launcher, uses_the_gateway
from signoff.providers.models.base import Message, Model, ModelError
from signoff.providers.models.chat import served_models
from signoff.providers.models.session import SessionModel
from signoff.supervisor.one_off import forget, one_off_launcher
from signoff.supervisor.prepare import check_endpoints
from signoff.workspace.git import run_git

ANSWER_TIMEOUT = 90
_OLDEST_GIT = (2, 32)  # the first that can be told to ignore the user's settings
_TRIAL = Protocol(targets=(Target(text="hello.txt contains the word hello."),))
_TRIAL_EVIDENCE = "The agent added hello.txt, which holds one line: hello"
_BUBBLEWRAP_REMEDY = """\
Install the package bubblewrap, and let it make user namespaces. On Ubuntu 24.04 that takes an AppArmor profile:
sudo apt update
sudo apt install bubblewrap apparmor-profiles apparmor-utils
sudo install -m 0644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/bwrap-userns-restrict
sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"""
_JUDGE_REMEDY = (
    "Check --judge-url (it mostly ends in /v1), --judge-model and SIGNOFF_JUDGE_API_KEY, "
    "or unset them to let the engine judge."
)


@dataclass(frozen=True)
class Diagnosis:
    part: str
    health: Literal["ok", "weak", "broken"]
    detail: str
    remedy: str = ""


async def diagnose(home: Home, root: Path, settings: Settings, warnings: Sequence[str]) -> AsyncIterator[Diagnosis]:
    check_endpoints(settings)
    redactor = secrets_of(root, judge_key(settings))
    redactor.add(provider_key(settings))
    for warning in (*warnings, *passed_over(settings, home)):
        yield Diagnosis("settings", "weak", warning)
    yield _git(root)
    with one_off_launcher(home, root, settings) as launcher:
        diagnosis, engine = await _engine(launcher, settings)
        yield _sandbox(launcher, settings, engine)
        model = engine.model if engine and diagnosis.health != "broken" else None
        for result in (diagnosis, await _judge(launcher, settings, model)):
            yield replace(result, detail=redactor.text(result.detail))


async def offered_models(home: Home, root: Path, settings: Settings) -> tuple[list[str], str]:
    """An engine's models, and its default."""
    if uses_the_gateway(settings, home) or (settings.wire == "stateful" and settings.provider_url):
        from signoff.providers.wire_setup import upstream_models  # slow to import

        return await upstream_models(home, settings), settings.model or ""
    if settings.provider_url:
        return await served_models(settings.provider_url, provider_key(settings)), settings.model or ""
    with one_off_launcher(home, root, settings, all_keys=True) as launcher:
        engine = await launcher.engine("judge", None)
        try:
            return await engine.models(), engine.model
        finally:
            await engine.close()


def _git(root: Path) -> Diagnosis:
    remedy = f"Install git {'.'.join(map(str, _OLDEST_GIT))} or newer."
    if not shutil.which("git"):
        return Diagnosis("git", "broken", "git was not found", remedy)
    version = run_git("--version", cwd=root, env={}).decode().split()[2]
    if tuple(int(part) for part in version.split(".")[:2]) < _OLDEST_GIT:
        return Diagnosis("git", "broken", f"git {version} is too old", remedy)
    return Diagnosis("git", "ok", f"git {version}")


def _sandbox(launcher: Launcher, settings: Settings, engine: Engine | None) -> Diagnosis:
    if not (weakness := launcher.sandbox.weakness):
        return Diagnosis("sandbox", "ok", f"{launcher.sandbox.name} works")
    if not settings.sandbox:
        return Diagnosis("sandbox", "weak", weakness, "Remove --no-sandbox, or the setting `sandbox`.")
    remedy = _sandbox_remedy()
    spec = engine_spec(preferred(settings, launcher.home))
    if engine and engine.has_own_sandbox:
        detail = f"{weakness}, so only {spec.title}'s own sandbox confines the agent."
        return Diagnosis("sandbox", "weak", detail, remedy)
    if not engine and spec.offers_sandbox:
        detail = f"{weakness}. Unless {spec.title}'s own sandbox works, a run would be refused without --no-sandbox."
        return Diagnosis("sandbox", "weak", detail, remedy)
    detail = f"{weakness}. Nothing else confines the agent, so a run would be refused without --no-sandbox."
    return Diagnosis("sandbox", "broken", detail, remedy)


def _sandbox_remedy() -> str:
    if sys.platform != "linux":
        sandboxed = " or ".join(spec.name for spec in engine_specs() if spec.offers_sandbox)
        if sys.platform == "darwin":
            return f"Seatbelt cannot start inside another sandbox. Start Signoff outside, or try --engine {sandboxed}."
        return f"Signoff has no sandbox for this system. Prefer --engine {sandboxed}, which has one of its own."
    return _BUBBLEWRAP_REMEDY


async def _engine(launcher: Launcher, settings: Settings) -> tuple[Diagnosis, Engine | None]:
    """Start the engine and ask its model one question. The engine comes back closed, if it started at all."""
    try:
        engine = await launcher.engine("judge", settings.model)
    except SignoffError as error:
        return Diagnosis("engine", "broken", str(error), _engine_remedy(launcher.home, settings)), None

    async def started() -> Engine:
        return engine

    name = f"{engine.model or 'The default model'} on {engine.name} {engine.version}"
    try:
        await _ask(
            SessionModel(name, started, Limits(silence=f"{ANSWER_TIMEOUT}s"), forget),
            [Message("user", "Answer with one word: ready")],
        )
    except ModelError as error:
        remedy = _engine_remedy(launcher.home, settings)
        return Diagnosis("engine", "broken", f"{name}: {error.ending.detail}", remedy), engine
    if engine.warnings:
        return Diagnosis("engine", "weak", f"{name} answers. {' '.join(engine.warnings)}"), engine
    return Diagnosis("engine", "ok", f"{name} answers."), engine


def _engine_remedy(home: Home, settings: Settings) -> str:
    """What to do about an engine that does not answer."""
    name = preferred(settings, home)
    try:
        program = find(name, settings, home)
    except InputError:
        return f"Correct the setting {executable_setting(name)}, or remove it."
    if not program:
        return f"`signoff engines install {name}` installs it."
    if settings.provider_url or uses_the_gateway(settings, home):
        return "Check the provider's address and key, and pick a --model from `signoff engines models`."
    login = login_command(engine_spec(name), program)
    return f"Sign in with `{login}`, and pick a --model from `signoff engines models`."


async def _judge(launcher: Launcher, settings: Settings, agents_model: str | None) -> Diagnosis:
    if not settings.judge:
        return Diagnosis("judge", "ok", "switched off, so every target needs a check")
    with_timeout = settings.model_copy(update={"silence": ANSWER_TIMEOUT})
    model = endpoint_model(with_timeout, judge_key(settings), forget)
    if not model and (agents_model is not None or settings.judge_engine):
        try:
            model = engine_model(with_timeout, launcher, agents_model, forget)
        except SignoffError as error:
            return Diagnosis("judge", "broken", str(error), "Install it, or choose another --judge-engine.")
    if not model:
        return Diagnosis(
            "judge", "broken", "it would be a session of the engine", "Mend the engine, or set --judge-url."
        )
    rules = Message("system", render("judge", protocol=_TRIAL, limits=settings, can_run=False))
    question = Message("user", f"{_TRIAL_EVIDENCE}\n\n{render('judge_form', protocol=_TRIAL, may_ask=False)}")
    try:
        reply = await _ask(model, [rules, question])
    except ModelError as error:
        return Diagnosis("judge", "broken", f"{model.name}: {error.ending.detail}", _JUDGE_REMEDY)
    if parse_verdict(reply, _TRIAL).done is None:
        detail = f"{model.name} answers, but not with a verdict: “{one_line(reply, 100)}”"
        return Diagnosis("judge", "weak", detail, "Choose a stronger --judge-model.")
    return Diagnosis("judge", "ok", f"{model.name} gives a readable verdict.")


async def _ask(model: Model, messages: list[Message]) -> str:
    try:
        return await model.reply(messages)
    finally:
        await model.close()
