"""The system prompts that an agent can be given, and which of them a model gets by default."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from signoff.config import prompts as templates
from signoff.config.files import read_text
from signoff.config.home import Home
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.providers.engines import EngineSpec, engine_spec, engine_specs
from signoff.providers.engines.locate import find, preferred

AUTO = "auto"
_PRESETS = Path(templates.__file__).with_name("system")
_OWNERS = {spec.name: spec for spec in engine_specs() if spec.bundled_prompts or spec.borrows_prompts}
"""The engines whose own prompts have a name. A user's prompt may be named after any other, as in qwen.md."""
_RESERVED = (AUTO, "default", "none", *_OWNERS)


@dataclass(frozen=True)
class Prompt:
    name: str
    source: str
    body: Path | str | None
    """None leaves the engine's own in place."""
    about: str = ""

    def read(self) -> str | None:
        if not isinstance(self.body, Path):
            return self.body
        if not (text := read_text(self.body).replace("\r\n", "\n").strip()):
            raise InputError(f"{self.body} is empty. For no system prompt at all, choose `none`.")
        return text


@dataclass(frozen=True)
class System:
    """What an agent is given, and why."""

    name: str
    why: str
    text: str | None


class Library:
    """Every system prompt: the engines' own, our presets and the user's files."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._settings = settings
        self._bundled_by_engine: dict[str, list[Prompt]] = {}

    def prompts(self) -> list[Prompt]:
        """List them all. A file of the user's takes the place of a prompt with its name."""
        listed = (*_built_in(), *self._all_bundled(), *self._users())
        return list({prompt.name.casefold(): prompt for prompt in listed}.values())

    def choices(self) -> dict[str, str]:
        """Each name with its label, for a menu."""
        return {AUTO: "auto: by the model", **{prompt.name: prompt.name for prompt in self.prompts()}}

    def find(self, name: str) -> Prompt:
        """The prompt of this name. Raises InputError, with a hint, if there is none."""
        if name.strip().casefold() == AUTO:
            raise InputError("“auto” is no prompt itself. It picks one by the model, and a run says which.")
        wanted = re.sub(r"\.md$", "", name.strip().casefold())
        for prompt in self._strongest_first():
            if prompt.name.casefold() == wanted:
                return prompt
        raise InputError(f"There is no system prompt “{name}”.{self._hint(wanted)} `signoff prompts` lists them.")

    def _hint(self, wanted: str) -> str:
        for spec in engine_specs():
            if spec.bundled_prompts and wanted.startswith(f"{spec.name}_") and not self._bundled(spec):
                return f" Those of {spec.title} need {spec.title} to be installed."
        if near := get_close_matches(wanted, [prompt.name for prompt in self.prompts()], n=1):
            return f" Did you mean {near[0]}?"
        return ""

    def checked(self, name: str) -> str:
        """The name as the list spells it. Raises InputError if a run could not use that prompt."""
        if name.strip().casefold() == AUTO:
            return AUTO
        prompt = self.find(name)
        self._text(prompt, preferred(self._settings, self._home), "")
        return prompt.name

    def check_defaults(self) -> None:
        """Raise InputError if the setting `system_defaults` names a prompt that cannot be used."""
        self.find("default")  # the user's files may hold one with a name that is taken
        for model, name in self._settings.system_defaults.items():
            try:
                self.find(name).read()
            except InputError as error:
                raise InputError(f"system_defaults, for {model}: {error}") from None

    def system(self, choice: str, engine: str, model: str) -> System:
        """What an agent is given for the user's choice. `model` is provider/model, as far as that is known."""
        if choice == AUTO:
            name, why = self._by_model(engine, model.casefold())
        else:
            name = choice
            why = "your choice"
        prompt = self.find(name)
        return System(prompt.name, why, self._text(prompt, engine, model.casefold()))

    def _by_model(self, engine: str, model: str) -> tuple[str, str]:
        defaults = {key.casefold(): name for key, name in self._settings.system_defaults.items()}
        keys = [model, model.partition("/")[2], *_families(_id_of(model))]
        if key := next((key for key in keys if key in defaults), None):
            return defaults[key], f"your default for {key}"
        if engine_spec(engine).borrows_prompts:
            for owner in engine_specs():
                if matching := self._bundled_for_model(owner, model):
                    return matching.name, f"{owner.title}'s prompt for this model"
        if "default" in defaults:
            return defaults["default"], "your default"
        return "default", "the engine's own"

    def _text(self, prompt: Prompt, engine: str, model: str) -> str | None:
        if prompt.name not in _OWNERS or prompt.name == engine:
            return prompt.read()
        owner = engine_spec(prompt.name)
        if not owner.bundled_prompts:
            raise InputError(
                f"{owner.title} keeps its own prompt inside its program, "
                f"so {engine_spec(engine).title} cannot be given it."
            )
        if not (bundled := self._bundled(owner)):
            raise InputError(f"The system prompt “{owner.name}” needs {owner.title} to be installed.")
        return (self._bundled_for_model(owner, model) or bundled[0]).read()

    def _bundled_for_model(self, owner: EngineSpec, model: str) -> Prompt | None:
        """The engine's prompt for the model, or for another of the same version.

        gpt-5.5-mini gets that of gpt-5.5, and gpt-5.6 that of gpt-5.6-sol.
        """
        name = _id_of(model)
        if not owner.bundled_prompts or not (version := re.match(owner.bundled_prompts.model_version, name)):
            return None
        by_model = {prompt.name.removeprefix(f"{owner.name}_"): prompt for prompt in self._bundled(owner)}
        same_version = [other for other in by_model if f"{other}-".startswith(f"{version[0]}-")]
        for candidate in (*_families(name), *same_version):
            if candidate in by_model:
                return by_model[candidate]
        return None

    def _strongest_first(self) -> Iterator[Prompt]:
        """Yield the prompts by precedence, lazily, so that an engine's program is run only when it has to be."""
        yield from self._users()
        yield from _built_in()
        yield from self._all_bundled()

    def _users(self) -> Iterator[Prompt]:
        for prompt in _in_files(self._home.prompts.glob("[!.]*"), "yours"):
            if prompt.name.casefold() in _RESERVED:
                raise InputError(f"{prompt.body}: the name {prompt.name} has a meaning of its own. Rename the file.")
            yield prompt

    def _all_bundled(self) -> Iterator[Prompt]:
        for spec in engine_specs():
            yield from self._bundled(spec)

    def _bundled(self, spec: EngineSpec) -> list[Prompt]:
        """The prompts that this engine's program prints, if it is installed. It is asked once."""
        if spec.name not in self._bundled_by_engine:
            self._bundled_by_engine[spec.name] = self._read_bundled(spec)
        return self._bundled_by_engine[spec.name]

    def _read_bundled(self, spec: EngineSpec) -> list[Prompt]:
        if not spec.bundled_prompts or not (program := find(spec.name, self._settings, self._home)):
            return []
        return [
            Prompt(f"{spec.name}_{bundled.model}", spec.name, bundled.text, f"For {bundled.model_title}.")
            for bundled in spec.bundled_prompts.read(program)
        ]


def _built_in() -> Iterator[Prompt]:
    """The prompts that are there whatever is installed."""
    yield Prompt("default", "engine", None, "Keep the engine's own prompt, whatever the model.")
    yield Prompt("none", "signoff", "", "No system prompt.")
    for spec in _OWNERS.values():
        if spec.bundled_prompts:
            elsewhere = "On another engine, the nearest of those below."
        else:
            elsewhere = f"It serves on {spec.title} alone."
        yield Prompt(spec.name, "engine", None, f"{spec.title}'s own prompt for the model. {elsewhere}")
    yield from _in_files(_PRESETS.iterdir(), "preset")


def _in_files(files: Iterable[Path], source: str) -> list[Prompt]:
    return [
        Prompt(file.stem, source, file) for file in sorted(files) if file.suffix.lower() == ".md" and file.is_file()
    ]


def _id_of(model: str) -> str:
    return model.rpartition("/")[2]


def _families(name: str) -> list[str]:
    """The name and its ever shorter starts: qwen3-coder:30b, qwen3-coder, qwen3, qwen."""
    ends = [match.end() for match in re.finditer(r"[a-z]+|\d+", name)]
    return [name[:end] for end in reversed(ends)]
