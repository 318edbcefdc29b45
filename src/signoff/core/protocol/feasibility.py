"""Reads feasibility_facts.json: what is known in advance about reaching the goal."""

import json
import operator
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from signoff.core.errors import InputError
from signoff.core.protocol.model import Gate, Metric, Protocol, Target
from signoff.core.text import one_line

FACTS_FILE = "feasibility_facts.json"
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_SPELLINGS = {
    "=": "==",
    "≥": ">=",
    "≤": "<=",
    "ge": ">=",
    "gte": ">=",
    "le": "<=",
    "lte": "<=",
    "eq": "==",
    "ne": "!=",
    "gt": ">",
    "lt": "<",
}


def _words(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_words, value))
    return "" if value is None else str(value)


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Words = Annotated[str, BeforeValidator(_words)]


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, data: object) -> object:
        return (
            {key: value for key, value in data.items() if value not in ("", None, {})}
            if isinstance(data, dict)
            else data
        )


class CommandCheck(_Part):
    kind: Literal["command"]
    cmd: str = Field(pattern=r"\S")
    expect_exit: int = Field(0, ge=0, le=255)


class MetricCheck(_Part):
    kind: Literal["metric"]
    source: str = Field(pattern=r"^.+:[^:]+$")
    op: Annotated[
        Literal[">=", "<=", "==", "!=", ">", "<"],
        BeforeValidator(lambda op: _SPELLINGS.get(str(_lower(op)), _lower(op))),
    ]
    value: Annotated[float, Field(allow_inf_nan=False)] | bool | str = Field(union_mode="left_to_right")


class GateFacts(_Part):
    name: Words
    definition: Words = ""
    status: Annotated[Literal["open", "passing", "blocked"], BeforeValidator(_lower)] = "open"
    evidence: Words = ""
    ref: Annotated[int, BeforeValidator(lambda ref: str(ref).lower().removeprefix("target").strip(" #t."))] | None = (
        None
    )
    check: Annotated[CommandCheck | MetricCheck, Field(discriminator="kind")] | None = None


class Ceiling(_Part):
    count: int | None = None
    of: int | None = None
    blocked_gates: Words = ""
    evidence: Words = ""
    notes: Words = ""


class Facts(_Part):
    """Either form, or both."""

    gates: list[GateFacts] = []
    notes: Words = ""
    required_gates: (
        Annotated[int, BeforeValidator(lambda gates: len(gates) if isinstance(gates, list) else gates)] | None
    ) = None
    gate_thresholds: dict[str, Words] = {}
    known_ceiling: Ceiling = Ceiling()
    referenced_files: Words = ""


def parse_facts(text: str) -> Facts:
    try:
        data = json.loads(text)
        facts = Facts.model_validate(data)
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON: {error}.") from None
    except RecursionError:
        raise InputError("it is nested too deeply.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, problem['loc'])) or 'the file'}: {problem['msg']}.") from None
    if data and not data.keys() & Facts.model_fields.keys():
        raise InputError("it has neither `gates` nor `required_gates`.")
    return facts


def with_facts(protocol: Protocol, facts: Facts) -> Protocol:
    gates = tuple(_gate(gate, len(protocol.targets)) for gate in facts.gates if gate.check)
    commands = {gate.target: gate.command for gate in reversed(gates) if gate.command}
    targets = tuple(
        target if target.check else Target(text=target.text, check=commands.get(number))
        for number, target in enumerate(protocol.targets, 1)
    )
    lines = [
        *(f"- {gate.name} ({gate.status}): {gate.definition}" for gate in facts.gates),
        *(f"- {name}: {threshold}" for name, threshold in facts.gate_thresholds.items()),
        *filter(
            None, [facts.notes, facts.known_ceiling.notes, facts.referenced_files and f"See {facts.referenced_files}."]
        ),
    ]
    known = "\n".join([f"Gates and facts from {FACTS_FILE}:", *lines]) if lines else ""
    notes = "\n\n".join(filter(None, [protocol.notes, known]))
    return protocol.model_copy(
        update={"targets": targets, "gates": gates, "notes": notes, "out_of_reach": _out_of_reach(facts)}
    )


def _gate(gate: GateFacts, targets: int) -> Gate:
    if gate.ref is not None and not 1 <= gate.ref <= targets:
        raise InputError(f"the gate “{gate.name}” refers to target {gate.ref}, which the protocol does not have.")
    if isinstance(check := gate.check, CommandCheck):
        inner = f"(\n{check.cmd}\n)" if "#" in check.cmd or "\n" in check.cmd else f"({check.cmd})"
        return Gate(
            name=gate.name,
            target=gate.ref,
            command=f"{inner}; test $? = {check.expect_exit}" if check.expect_exit else check.cmd,
        )
    assert check
    file, _, key = check.source.replace("\\", "/").rpartition(":")
    if file.startswith("/") or ":" in file or ".." in file.split("/"):
        raise InputError(f"the gate “{gate.name}” reads {file}. Name a file from the top of the workspace.")
    return Gate(name=gate.name, target=gate.ref, metric=Metric(file=file, key=key, op=check.op, value=check.value))


def _out_of_reach(facts: Facts) -> str:
    reasons = [
        f"the gate “{gate.name}” is blocked ({gate.evidence or 'no evidence given'})"
        for gate in facts.gates
        if gate.status == "blocked"
    ]
    ceiling = facts.known_ceiling
    if ceiling.count is not None and facts.required_gates is not None and ceiling.count < facts.required_gates:
        why = "; ".join(
            filter(
                None, [ceiling.blocked_gates and f"blocked: {ceiling.blocked_gates}", ceiling.evidence, ceiling.notes]
            )
        )
        at_most = f"at most {ceiling.count} of the {facts.required_gates} required gates can pass"
        reasons.append(f"{at_most} ({why})" if why else at_most)
    return one_line("; ".join(reasons), 1000)
