"""How a run stands, with its evidence and the next command to type."""

from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NoReturn

import typer
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from signoff.core.changed_tests import ChangedTest
from signoff.core.findings import TargetStatus
from signoff.core.state import State
from signoff.core.text import count, duration, one_line, some
from signoff.store.log import Store
from signoff.supervisor.reports import views
from signoff.supervisor.reports.next_commands import next_commands
from signoff.supervisor.reports.whereabouts import locate
from signoff.ui.cli.console import console, print_json, styled

_MARKS = {
    "verified": ("✓ verified", "green"),
    "judged": ("~ judged  ", "cyan"),
    "passing": ("= passing ", "cyan"),
    "unmet": ("✗ unmet   ", "red"),
}
_RESTRICTION_MARKS = {
    "kept": ("~ kept    ", "cyan"),
    "violated": ("✗ violated", "red"),
    "not ruled on": ("? not ruled on", "yellow"),
}
_MOST_UNTESTED = 10
_LINES_AROUND = 2
STATUS_STYLES = {"done": "green", "running": "cyan", "queued": "cyan", "failed": "red", "unverified": "red"}


def target_line(number: int, target: TargetStatus) -> Text:
    return styled(_MARKS[target.state], f" {number}. {one_line(target.text, 200)}")


def exit_with_result(store: Store, run: str, status: str, state: State, *, as_json: bool, quiet: bool) -> NoReturn:
    """Print a run's result, and exit with the code of its status."""
    out = console(stderr=as_json)
    if as_json:
        print_json(views.result(run, status, state))
    if quiet:
        _print_outcome(out, run, status, state)
    else:
        console(stderr=True).print()
        print_summary(out, store, run, status, state)
    raise typer.Exit(views.EXIT_CODES.get(status, 1))


def _print_outcome(out: Console, run: str, status: str, state: State) -> None:
    title = "Signed off" if status == "done" else status.capitalize()
    out.print(
        styled(
            (f"{title}. ", f"bold {STATUS_STYLES.get(status, 'yellow')}"),
            one_line(views.reason(status, state), 4000),
            (f" (run {run})", "dim"),
        )
    )


def print_summary(out: Console, store: Store, run: str, status: str, state: State) -> None:
    where = locate(store, store.find(run), state)
    _print_outcome(out, run, status, state)
    out.print()
    _print_changed_tests(out, state)
    for number, target in enumerate(state.targets, 1):
        out.print(target_line(number, target))
        evidence = styled((one_line(target.evidence, 1500), "dim"))
        out.print(Padding(evidence, (0, 0, 0, 14), expand=False) if out.is_terminal else Text(" " * 14) + evidence)
    for number, restriction in enumerate(state.restrictions, 1):
        out.print(styled(_RESTRICTION_MARKS[restriction.state], f" R{number}. {one_line(restriction.text, 200)}"))
    out.print()
    for finding in views.findings(state):
        if finding.source == "proposal":
            out.print(styled(finding.detail), soft_wrap=True)
    _print_table(out, views.children_table(status, state))
    usage = state.usage
    rows: list[tuple[str, str]] = [
        (finding.kind, one_line(finding.headline, 500)) for finding in views.findings(state) if not finding.targets
    ]
    untested = state.reviews.untested
    rows += [("untested", str(one)) for one in untested[:_MOST_UNTESTED]]
    if len(untested) > _MOST_UNTESTED:
        rows.append(("untested", f"and {len(untested) - _MOST_UNTESTED:,} more, which --json lists"))
    rows += [("amended", line) for line in views.amendments(state)]
    rows += [("tests", line) for line in views.test_changes(state)]
    if suite := views.suite_in_brief(state):
        rows.append(("suite", suite))
    if state.published:
        rows.append(("result", f"{state.published.form} {state.published.where}"))
    rows.append(("changed", some(state.work.changed, 12) or "nothing"))
    if where.words and (state.mode != "verify" or where.place != "in"):
        rows.append(("files", where.words))
    rows += [("put back", line) for line in views.saved_files(run, state)]
    tokens = f"{usage.tokens:,} tokens"
    if state.has_agent:
        rows.append(
            (
                "used",
                f"{count(state.all_turns, 'turn')} · {duration(state.clock.elapsed)} · {tokens} · {views.cost(usage)}",
            )
        )
    rows += [
        ("next" if not position else "", command)
        for position, command in enumerate(next_commands(run, status, state, where))
    ]
    for label, text in rows:
        out.print(styled((f"{label:<9} ", "dim"), text), soft_wrap=True)


def _print_changed_tests(out: Console, state: State) -> None:
    tests = views.changed_tests(state)
    for test in tests:
        mark = ("! changed  ", "yellow" if test.allowed_by else "red")
        out.print(styled(mark, views.changed_test_in_brief(test)), soft_wrap=True)
        if test.old != test.new and not state.has_agent:
            out.print(_side_by_side(test))
    if flags := views.flags_to_accept_tests(state):
        out.print(styled(("To accept that, pass ", "dim"), flags), soft_wrap=True)
    if tests:
        out.print()


def _side_by_side(test: ChangedTest) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for title in ("Before", "Now"):
        table.add_column(title, overflow="fold")
    old, new = (code.expandtabs(4).splitlines() for code in (test.old, test.new or "(deleted)"))
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_LINES_AROUND):
        for kind, old_start, old_end, new_start, new_end in group:
            for before, after in zip_longest(old[old_start:old_end], new[new_start:new_end], fillvalue=""):
                if kind == "equal":
                    table.add_row(styled(f"  {before}"), styled(f"  {after}"))
                else:
                    table.add_row(styled((before and f"- {before}", "red")), styled((after and f"+ {after}", "green")))
    return table


def _print_table(out: Console, table: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for position, row in enumerate(table):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        out.print(styled((line, "" if position else "dim")), soft_wrap=True)
    if table:
        out.print()
