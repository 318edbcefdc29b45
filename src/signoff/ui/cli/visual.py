"""`signoff visual`: screenshots, and their comparison with baselines."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.extras import require
from signoff.core.errors import SignoffError
from signoff.core.text import count, some
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AsJson, Folder

if TYPE_CHECKING:
    from signoff.tools.visual.results import Result

app = typer.Typer(help="Compare an app's pages with screenshots of how they should look.", no_args_is_help=True)

Url = Annotated[str | None, typer.Option("--url", metavar="URL", help="The app's address.")]
Routes = Annotated[
    list[str] | None, typer.Option("--route", metavar="PATH", help="A path, or a route's name. Repeatable.")
]
Server = Annotated[str | None, typer.Option(metavar="CMD", help="Starts the app. {port} stands for a free port.")]
Viewports = Annotated[
    list[str] | None, typer.Option("--viewport", metavar="WxH", help="In place of the usual three. Repeatable.")
]
Browser = Annotated[str | None, typer.Option(metavar="PROGRAM", help="The default is Chromium, Chrome or Edge.")]
Threshold = Annotated[str | None, typer.Option(metavar="N%", help="How many pixels may differ. The default is 1%.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="For the reports. The default is outside the project.")]


@app.command()
def capture(
    url: Url = None,
    routes: Routes = None,
    folder: Folder = Path(),
    server: Server = None,
    viewports: Viewports = None,
    browser: Browser = None,
) -> None:
    """Save how the pages look now as their baselines."""
    require("visual")
    from signoff.tools.visual import baselines
    from signoff.tools.visual.plan import make_plan
    from signoff.tools.visual.results import plain
    from signoff.tools.visual.session import take_all

    flags = {"url": url, "routes": routes, "server": server, "viewports": viewports}
    plan = make_plan(folder.expanduser().resolve(), flags)
    old, taken = baselines.read_all(plan), take_all(plan, browser)
    if problems := dict.fromkeys(one.problem for one in taken if not one.png):
        lines = (f"{some(one.shot.name for one in taken if one.problem == why)}: {plain(why)}" for why in problems)
        raise SignoffError("\n".join(["No baseline was written.", *lines]))
    changed = [(one.shot, one.png) for one in taken if one.png and one.png != old.get(one.shot.name)]
    for shot, png in changed:
        baselines.write(plan, shot, png)
    where = f"{count(len(taken), 'baseline')} in {baselines.folder(plan)}: {len(changed)} new or changed."
    console().print(styled(where), soft_wrap=True)


@app.command()
def compare(
    url: Url = None,
    routes: Routes = None,
    folder: Folder = Path(),
    server: Server = None,
    viewports: Viewports = None,
    browser: Browser = None,
    threshold: Threshold = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Compare the pages with their baselines, write reports, and exit 1 on a difference."""
    with _setup_as_a_test():
        require("visual")
        from signoff.tools.visual import baselines, reports
        from signoff.tools.visual.plan import make_plan
        from signoff.tools.visual.results import judge, summary
        from signoff.tools.visual.session import take_all

        root = folder.expanduser().resolve()
        reports.clear(out := out.expanduser().resolve() if out else reports.usual_folder(root))
        flags = {"url": url, "routes": routes, "server": server, "viewports": viewports, "threshold": threshold}
        plan = make_plan(root, flags)
        old, taken = baselines.read_all(plan), take_all(plan, browser)
    results = [judge(one, old.get(one.shot.name)) for one in taken]
    reports.write(out, results)
    _print_results(results, out)
    if as_json:
        print_json(reports.as_json(results) | {"folder": str(out)})
    else:
        console().print(styled(f"{summary(results)}. See {out / reports.PAGE}"), soft_wrap=True)
    raise typer.Exit(int(not all(result.passed for result in results)))


@contextmanager
def _setup_as_a_test() -> Iterator[None]:
    """Report a failure of the set-up as a failed test, in TAP.

    With no test at all, a review would take new routes and baselines for the task itself.
    """
    try:
        yield
    except (SignoffError, OSError):
        _print_tap("TAP version 13\n1..1\nnot ok 1 - visual set-up", "dim")
        raise


def _print_results(results: "Sequence[Result]", out: Path) -> None:
    from signoff.tools.visual.reports import picture_name

    _print_tap(f"TAP version 13\n1..{len(results) + 1}\nok 1 - visual set-up", "dim")
    for number, result in enumerate(results, 2):
        _print_tap(
            f"{'ok' if result.passed else 'not ok'} {number} - {result.shot.name}", "" if result.passed else "red"
        )
        if not result.passed:
            _print_tap(f"#   {result.reason}")
            if "diff" in result.pictures:
                _print_tap(f"#   {out / picture_name(result, 'diff')}", "dim")


def _print_tap(text: str, style: str = "") -> None:
    console(stderr=True).print(styled((text, style)), soft_wrap=True)
