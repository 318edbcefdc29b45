"""The ways to reach a judge, with retries and a backup for an outage."""

from functools import partial

from signoff.config.addresses import bare_model, judge_address
from signoff.config.home import Home
from signoff.config.settings import Settings
from signoff.core.state import State
from signoff.providers.launcher import Launcher
from signoff.providers.models.backup import ModelWithBackup
from signoff.providers.models.base import Model, Recorder
from signoff.providers.models.chat import ChatModel
from signoff.providers.models.retrying import RetryingModel
from signoff.providers.models.session import SessionModel


def endpoint_model(settings: Settings, key: str | None, record: Recorder) -> Model | None:
    """The judge at an address of its own, or None where it is a session of the engine."""
    if settings.judge_engine or not settings.judge_model or not (url := judge_address(settings)):
        return None
    model = bare_model(settings.judge_model, url)
    if settings.judge_wire == "stateful":
        from signoff.providers.wire_setup import stateful_judge  # slow to import

        return stateful_judge(Home.find(), settings, url, model, key, record)
    if settings.judge_url or key:
        return ChatModel(url, model, key, settings.silence, record)
    return None


def engine_model(settings: Settings, launcher: Launcher, agents_model: str | None, record: Recorder) -> Model:
    """The judge as a session of an engine. In the agent's engine, its model is by default the agent's."""
    judges_launcher = launcher.for_the_judge
    model = settings.judge_model or (agents_model if judges_launcher is launcher else None)
    name = f"{model or 'the default model'} in a separate, read-only {judges_launcher.chosen[0]} session"
    has_backup = _backup_name(settings, launcher) not in (None, model)
    return SessionModel(name, partial(judges_launcher.engine, "judge", model), settings, record, has_backup=has_backup)


def _backup_name(settings: Settings, launcher: Launcher) -> str | None:
    """The judge's backup model. A judge that shares the agent's model shares its quota, and so its backup too."""
    if settings.judge_model_backup:
        return settings.judge_model_backup
    if settings.judge_model or launcher.for_the_judge is not launcher:
        return None
    return settings.model_backup


def judge_with_retries(
    settings: Settings,
    key: str | None,
    launcher: Launcher,
    agents_model: str | None,
    record: Recorder,
    state: State | None = None,
) -> Model:
    """Make the judge, with its retries and its backup.

    The backup is at the first model's address or in the engine, so the code and the key go to no new place.
    """
    endpoint = endpoint_model(settings, key, record)
    model = endpoint or engine_model(settings, launcher, agents_model, record)
    if name := _backup_name(settings, launcher):
        spare = settings.model_copy(update={"judge_model": name})
        backup = (endpoint and endpoint_model(spare, key, record)) or engine_model(spare, launcher, None, record)
        model = ModelWithBackup(model, backup, settings.backup_time, record)
    return RetryingModel(model, settings.retry_wait, settings.judge_patience, record, state)
