"""The system prompts that an agent can be given, and which of them a model gets by default."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from signoff.config import prompts as templates
from signoff.config.files import read_text
from signoff.config.home import Home
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.providers.engines.codex_catalogue import bundled_models
from signoff.providers.engines.locate import find, preferred

AUTO = "auto"
_OF_CODEX = "codex_"
_PRESETS = Path(templates.__file__).with_name("system")
_FIXED = {
    "default": "Keep the engine's own prompt, whatever the model.",
    "none": "No system prompt.",
    "opencode": "opencode's own prompt for the model. It serves on opencode alone.",
    "codex": "Codex's own prompt for the model. On opencode, the nearest of those below.",
}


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
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home, self._settings = home, settings

    def prompts(self) -> list[Prompt]:
        """A file of the user's takes the place of a prompt with its name."""
        listed = (*self._without_codex(), *self._codex, *self._users())
        return list({prompt.name.casefold(): prompt for prompt in listed}.values())

    def choices(self) -> dict[str, str]:
        """For a menu."""
        return {AUTO: "auto: by the model", **{prompt.name: prompt.name for prompt in self.prompts()}}

    def find(self, name: str) -> Prompt:
        if name.strip().casefold() == AUTO:
            raise InputError("“auto” is no prompt itself. It picks one by the model, and a run says which.")
        wanted = re.sub(r"\.md$", "", name.strip().casefold())
        for prompt in self._strongest_first():
            if prompt.name.casefold() == wanted:
                return prompt
        near = get_close_matches(wanted, [prompt.name for prompt in self.prompts()], n=1)
        hint = f" Did you mean {near[0]}?" if near else ""
        hint = (
            " Those of Codex need Codex to be installed." if wanted.startswith(_OF_CODEX) and not self._codex else hint
        )
        raise InputError(f"There is no system prompt “{name}”.{hint} `signoff prompts` lists them.")

    def checked(self, name: str) -> str:
        """The name as the list spells it. Raises InputError if a run could not use that prompt."""
        if name.strip().casefold() == AUTO:
            return AUTO
        prompt = self.find(name)
        self._text(prompt, preferred(self._settings, self._home), "")
        return prompt.name

    def check_defaults(self) -> None:
        self.find("default")  # the user's files may hold one with a name that is taken
        for model, name in self._settings.system_defaults.items():
            try:
                self.find(name).read()
            except InputError as error:
                raise InputError(f"system_defaults, for {model}: {error}") from None

    def system(self, choice: str, engine: str, model: str) -> System:
        """`model` is provider/model, as far as that is known."""
        name, why = (choice, "your choice") if choice != AUTO else self._by_model(engine, model.casefold())
        prompt = self.find(name)
        return System(prompt.name, why, self._text(prompt, engine, model.casefold()))

    def _by_model(self, engine: str, model: str) -> tuple[str, str]:
        defaults = {key.casefold(): name for key, name in self._settings.system_defaults.items()}
        keys = [model, model.partition("/")[2], *_families(_id_of(model))]
        if key := next((key for key in keys if key in defaults), None):
            return defaults[key], f"your default for {key}"
        if engine == "opencode" and (matching := self._matching_codex(model)):
            return matching.name, "Codex's prompt for this model"
        if "default" in defaults:
            return defaults["default"], "your default"
        return "default", "the engine's own"

    def _text(self, prompt: Prompt, engine: str, model: str) -> str | None:
        if prompt.name == "opencode" and engine != "opencode":
            raise InputError("opencode keeps its own prompt inside its program, so Codex cannot be given it.")
        if prompt.name == "codex" and engine != "codex":
            if not self._codex:
                raise InputError("The system prompt “codex” needs Codex to be installed.")
            return (self._matching_codex(model) or self._codex[0]).read()
        return prompt.read()

    def _matching_codex(self, model: str) -> Prompt | None:
        """gpt-5.5-mini gets that of gpt-5.5, and gpt-5.6 that of gpt-5.6-sol. Another version gets none."""
        if not (version := re.match(r"gpt-\d[\d.]*", name := _id_of(model))):
            return None
        by_model = {prompt.name.removeprefix(_OF_CODEX): prompt for prompt in self._codex}
        alike = (slug for slug in by_model if f"{slug}-".startswith(f"{version[0]}-"))
        return next((by_model[slug] for slug in (*_families(name), *alike) if slug in by_model), None)

    def _strongest_first(self) -> Iterator[Prompt]:
        """Codex is asked only when it has to be."""
        yield from self._users()
        yield from self._without_codex()
        yield from self._codex

    def _without_codex(self) -> Iterator[Prompt]:
        for name, about in _FIXED.items():
            yield Prompt(name, "signoff" if name == "none" else "engine", "" if name == "none" else None, about)
        yield from _in_files(_PRESETS.iterdir(), "preset")

    def _users(self) -> Iterator[Prompt]:
        for prompt in _in_files(self._home.prompts.glob("[!.]*"), "yours"):
            if prompt.name.casefold() in (AUTO, *_FIXED):
                raise InputError(f"{prompt.body}: the name {prompt.name} has a meaning of its own. Rename the file.")
            yield prompt

    @cached_property
    def _codex(self) -> list[Prompt]:
        program = find("codex", self._settings, self._home)
        return [
            Prompt(f"{_OF_CODEX}{model['slug']}", "codex", text, f"For {model.get('display_name') or model['slug']}.")
            for model in (bundled_models(program) if program else ())
            if (text := model.get("base_instructions"))
        ]


def _in_files(files: Iterable[Path], source: str) -> list[Prompt]:
    return [
        Prompt(file.stem, source, file) for file in sorted(files) if file.suffix.lower() == ".md" and file.is_file()
    ]


def _id_of(model: str) -> str:
    return model.rpartition("/")[2]


def _families(name: str) -> list[str]:
    """qwen3-coder:30b, qwen3-coder, qwen3, qwen."""
    ends = [match.end() for match in re.finditer(r"[a-z]+|\d+", name)]
    return [name[:end] for end in reversed(ends)]
