"""The commands that help to write a protocol."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.core.text import count, one_line, some
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AGENT, AsJson, Flags, Folder, ProtocolFile, with_flags

_STARTER = """\
## INPUT
<!-- Say what exists now, what is wrong or missing, and where to look. -->
The project in this folder, {name}.

## TARGET
<!-- One item for each thing that must be true at the end. Give it a check wherever a command can
     show it: best of all one that fails today. A target with no check rests on the judge's opinion. -->
1. {target}

## RESTRICTIONS
- Do not weaken, skip or delete an existing test.
- Add no dependency. If one seems to be needed, stop and say why.
"""


@with_flags({"Who drafts": {**AGENT, "judge_url": "URL", "judge_model": "MODEL"}})
def init(
    flags: Flags,
    folder: Folder = Path(),
    facts: Annotated[
        bool, typer.Option("--facts", help="Have the judge's model draft feasibility_facts.json instead.")
    ] = False,
    refine: Annotated[
        bool, typer.Option("--refine", help="Have the judge's model propose a protocol, from protocol.md or --goal.")
    ] = False,
    goal: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For --refine: what you want, in plain words.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="For --refine: save the proposal without asking.")] = False,
) -> None:
    """Write a starter protocol.md, with the project's own test command. Only --refine replaces an existing file."""
    from signoff.checks.runners.suite import detect_suites
    from signoff.supervisor.prepare import PROTOCOL_FILE
    from signoff.ui.cli.refining import propose
    from signoff.workspace.workspace import usable_root

    root = usable_root(folder, Home.find())
    if facts and refine:
        raise InputError("Give --facts or --refine, not both.")
    if (goal or yes) and not refine:
        raise InputError(f"{'--goal' if goal else '--yes'} needs --refine.")
    if refine:
        propose(root, flags, goal, yes=yes)
        return
    if facts:
        _draft_facts(root, flags)
        return
    suite = next(iter(detect_suites(root).values()), None)
    target = f"All tests pass.\n   Check: `{suite}`" if suite else "README.md explains how to run the project."
    try:
        with (root / PROTOCOL_FILE).open("x", encoding="utf-8", errors="replace") as file:
            file.write(_STARTER.format(name=one_line(root.name), target=target))
    except FileExistsError:
        raise InputError(f"{folder / PROTOCOL_FILE} already exists, and was left as it is.") from None
    found = f"with the check `{suite}`" if suite else "with no check, since no test command was found"
    console().print(
        styled(f"Wrote {folder / PROTOCOL_FILE}, {found}.\nEdit it, then try `signoff lint` and `signoff run`.")
    )


def _draft_facts(root: Path, flags: Flags) -> None:
    from signoff.config.layers import load_settings
    from signoff.core.protocol.feasibility import FACTS_FILE
    from signoff.store.log import Store
    from signoff.supervisor.prepare import facts_file, read_protocol
    from signoff.supervisor.setup.facts import draft_facts

    if existing := facts_file(root):
        raise InputError(f"{existing} already exists, and was left as it is.")
    home, out = Home.find(), console()
    protocol, (settings, _) = read_protocol(None, None, [], root), load_settings(home, root, flags)
    draft = asyncio.run(draft_facts(Store(home), root, protocol, settings))
    (root / FACTS_FILE).write_text(draft.text, encoding="utf-8")
    out.print(
        styled(f"Wrote {root / FACTS_FILE}, with {count(len(draft.facts.gates), 'gate')}. Review it before a run.")
    )
    if draft.dropped:
        out.print(
            styled((f"Dropped, as neither the protocol nor a report has them: {some(draft.dropped, 20)}", "yellow"))
        )


def lint(
    protocol_file: ProtocolFile = None,
    folder: Folder = Path(),
    as_json: AsJson = False,
) -> None:
    """Score a protocol, and say how each target could be easier to verify."""
    from signoff.core.protocol.lint import audit, refuse_open_ended
    from signoff.supervisor.prepare import read_protocol

    if not folder.is_dir():
        raise InputError(f"The workspace {folder} is not a folder that exists.")
    protocol = read_protocol(protocol_file, None, [], folder.resolve())
    result, out = audit(protocol), console()
    if as_json:
        print_json(result.model_dump())
    else:
        scores = ", ".join(f"{name} {getattr(result, name):.0%}" for name in ("clarity", "testability", "completeness"))
        out.print(styled((f"{result.rating.capitalize()}: {result.quality:.0%}", "bold"), f" ({scores})\n"))
        for number, target in enumerate(result.targets, 1):
            out.print(styled((f"{number}. ", "bold"), one_line(target.text, 300)))
            if target.check:
                check = one_line(target.check, 300)
                if target.bound:
                    check += " (detected)"
                out.print(styled((f"   check: {check}", "green")))
            for remark in target.remarks:
                out.print(styled((f"   - {remark}", "yellow")))
        if result.remarks:
            out.print(styled(("\n" + "\n".join(result.remarks), "yellow")))
    refuse_open_ended(protocol)
