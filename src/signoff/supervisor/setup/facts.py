"""Has a model draft the feasibility file, and keeps only the figures and commands that its sources contain."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from signoff.config.files import read_text
from signoff.config.prompts import render
from signoff.config.settings import Settings
from signoff.core.errors import InputError, SignoffError
from signoff.core.protocol.feasibility import CommandCheck, Facts, GateFacts, MetricCheck, parse_facts, with_facts
from signoff.core.protocol.model import Protocol
from signoff.core.text import clip, one_line
from signoff.store.log import Store
from signoff.supervisor.one_off import ask_judge
from signoff.workspace.ignore import patterns
from signoff.workspace.unseen import lines_on_disk, quoted_lines, unseen_patterns, without_lines

_NUMBER = re.compile(r"(?<![\w.])(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?( ?%)?")
_REPORTS = ("*report*.md", "TASK_STATE.md", "logs/*.md", "reports/*.md")
_MOST_REPORTS = 3
_UNSOURCED = "[no figure in the sources]"


@dataclass
class FactsDraft:
    facts: Facts
    dropped: list[str]

    @property
    def text(self) -> str:
        return self.facts.model_dump_json(indent=2, include={"gates", "notes"}, exclude_none=True) + "\n"


async def draft_facts(store: Store, root: Path, protocol: Protocol, settings: Settings) -> FactsDraft:
    unseen = patterns(unseen_patterns(root))
    reports = dict(_earlier_reports(store, root, unseen))
    private = quoted_lines(lines_on_disk(root, lambda path: not unseen.match_file(path)), list(reports.values()))
    reports = {name: clip(without_lines(text, private), 8_000) for name, text in reports.items()}
    reply = await ask_judge(store.home, root, settings, render("facts", protocol=protocol, reports=reports))
    asked = [
        protocol.input,
        protocol.notes,
        *protocol.restrictions,
        *protocol.commands,
        *(target.text for target in protocol.targets),
    ]
    sources = _Sources("\n".join([*asked, *reports.values()]), len(protocol.targets))
    try:
        proposed = parse_facts(reply[reply.find("{") : reply.rfind("}") + 1])
        facts = Facts(gates=list(map(sources.gate, proposed.gates)), notes=sources.words(proposed.notes))
        with_facts(protocol, facts)
    except InputError as error:
        raise SignoffError(f"The model's draft cannot be used, as {error} It wrote: {one_line(reply, 200)}") from None
    if not facts.gates:
        raise SignoffError(f"The model drafted no gate. It wrote: {one_line(reply, 200)}")
    return FactsDraft(facts, list(dict.fromkeys(sources.dropped)))


def _earlier_reports(store: Store, root: Path, unseen: GitIgnoreSpec) -> Iterator[tuple[str, str]]:
    rows = [row for row in store.runs_here() if row.workspace == str(root)]
    for age, row in enumerate(rows[:_MOST_REPORTS]):
        if ended := (state := store.state(row.run)).ended:
            lines = [ended.reason, *(f"{target.text} ({target.state}): {target.evidence}" for target in state.targets)]
            yield f"The last run{' but ' + str(age) if age else ''}", "\n".join(lines)
    names = {
        file.relative_to(root).as_posix()
        for glob in _REPORTS
        for file in root.glob(glob)
        if file.is_file() and not file.is_symlink()
    }
    for name in sorted(names - set(unseen.match_files(names)))[-_MOST_REPORTS:]:
        yield name, read_text(root / name)


@dataclass
class _Sources:
    text: str
    targets: int
    dropped: list[str] = field(default_factory=list)

    def gate(self, gate: GateFacts) -> GateFacts:
        evidence = self.words(gate.evidence)
        rests_on_a_guess = gate.status != "open" and (not evidence or evidence != gate.evidence)
        return GateFacts(
            name=self.words(gate.name),
            definition=self.words(gate.definition),
            status="open" if rests_on_a_guess else gate.status,
            evidence=evidence,
            ref=gate.ref if gate.ref and 1 <= gate.ref <= self.targets else None,
            check=gate.check if gate.check and self._allows(gate.check) else None,
        )

    def words(self, text: str) -> str:
        return _NUMBER.sub(lambda number: number[0] if self._holds(_meanings(number), number[0]) else _UNSOURCED, text)

    def _allows(self, check: CommandCheck | MetricCheck) -> bool:
        if isinstance(check, MetricCheck):
            return not isinstance(check.value, float) or self._holds({abs(check.value)}, f"{check.value:g}")
        if check.cmd not in self.text:
            self.dropped.append(f"`{one_line(check.cmd)}`")
            return False
        return not check.expect_exit or self._holds({check.expect_exit}, str(check.expect_exit))

    def _holds(self, meanings: set[float], spelling: str) -> bool:
        found = any(meanings & _meanings(number) for number in _NUMBER.finditer(self.text))
        self.dropped += [] if found else [spelling]
        return found


def _meanings(number: re.Match[str]) -> set[float]:
    """90% is 0.9 too."""
    value = float(number[1].replace(",", "") + (number[2] or ""))
    return {value, round(value / 100, 12)} if number[3] else {value}
