"""The settings of the modes, of delivery and of the queue."""

from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt

from signoff.config.engine_names import ENGINE_NAMES
from signoff.config.settings.values import ANY_ENGINE, AS_TABLE, Address, Globs, Names, SecretAddresses, UsersOnly
from signoff.core.limits import DeliveryLimits, ModeLimits, Seconds
from signoff.core.record import Record


def _entrants(names: tuple[str, ...]) -> tuple[str, ...]:
    if any(name.partition(":")[0] not in ENGINE_NAMES for name in names):
        raise ValueError(f"an entrant is ENGINE or ENGINE:MODEL, and an engine is {ANY_ENGINE}")
    return names


class ModeSettings(ModeLimits):
    """How `--keep-green`, `--occam`, swarms, competitions and evolution work."""

    occam: bool = Field(False, description="After `done`, look for a smaller change, and offer it as a patch.")
    planner_model: str | None = Field(None, description="The model that splits the work. The default is --model.")
    worker_model: str | None = Field(None, description="The workers' model. The default is --model.")
    max_parallel: PositiveInt = Field(5, description="How many workers or entrants run at once.")
    planner_silence: Seconds = Field(120, description="Takes the place of `silence` for a swarm's planner.")
    provider_silence: Annotated[dict[str, Seconds], AS_TABLE] = Field(
        default_factory=dict,
        description=(
            "Takes the place of `silence` for a swarm's workers, by the part of the model's name before a "
            'slash, as in `{ ollama = "30m" }`.'
        ),
    )
    high_risk: UsersOnly[Globs] = Field(
        (".env*", "*credentials*", "*.key", "*secret*", "id_rsa*", "*.pem"),
        description="A swarm's task needs your approval if it touches one of these paths.",
    )
    entrants: Annotated[Names, AfterValidator(_entrants)] = Field(
        (), description="The agents of a competition, each as `ENGINE` or `ENGINE:MODEL`. `--entrant` names one."
    )
    task_suite: UsersOnly[str | None] = Field(
        None, description="Tasks on which a change to prompts or memory must do better."
    )


class DeliverySettings(DeliveryLimits):
    """Where `signoff deliver` finds issues, and how hard it tries."""

    api_url: UsersOnly[Address] = Field(
        "https://api.github.com", description="The tracker's API. The default is GitHub's, and Gitea's ends in /api/v1."
    )
    batch: PositiveInt = Field(10, description="Issues to take before the list is read again.")
    max_attempts: PositiveInt = Field(
        3, description="Attempts at an issue before it is skipped, and revisions of its pull request."
    )
    watch_interval: Seconds = Field(
        60, description="How often `signoff deliver --watch` looks at issues and pull requests."
    )


class QueueSettings(Record):
    """How workers take queued runs, and who hears of their end."""

    max_parallel_jobs: UsersOnly[PositiveInt] = Field(
        4, exclude=True, description="How many queued runs a worker runs at once."
    )
    takeover_after: UsersOnly[Seconds] = Field(
        60,
        exclude=True,
        description="How long a worker may send no heartbeat before another worker takes its run over.",
    )
    on_end: UsersOnly[str | None] = Field(
        None,
        exclude=True,
        description=(
            "A shell command that runs when a run ends or needs a person. It is not stored, since it may hold a secret."
        ),
    )
    notify: UsersOnly[SecretAddresses] = Field(
        (),
        exclude=True,
        description="An Apprise address, such as ntfy://TOPIC, that hears when a run ends or needs a person.",
    )

    @property
    def addresses_to_notify(self) -> list[str]:
        return [address.get_secret_value() for address in self.notify]
