"""Writes a comparison down, for people and for programs."""

import json
import os
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from jinja2 import Environment, PackageLoader, StrictUndefined
from platformdirs import user_cache_path

from signoff.config.files import write_text
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.core.text import digest
from signoff.tools.visual.results import Result, summary

PAGE = "report.html"
_FILES = ("report.json", "report.md", "junit.xml", PAGE)
_KINDS = ("baseline", "actual", "diff")
_MAX_IN_MARKDOWN = 50  # a comment on GitHub holds 65,536 characters


def usual_folder(root: Path) -> Path:
    """The default folder for a report.

    Outside the project, so that a report is never part of a change. A sandboxed check may write the cache.
    """
    cache = Home.find().data if os.environ.get("SIGNOFF_HOME") else user_cache_path("signoff", appauthor=False)
    return cache / "visual" / digest(root)


def clear(folder: Path) -> None:
    """Remove the last report.

    An old report must not pass for this one. Only our own files go, as the folder may be the user's.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        pictures = [file for kind in _KINDS for file in folder.glob(f"*@*x*.{kind}.png")]
        for file in (*(folder / name for name in _FILES), *pictures):
            file.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write reports in {folder}: {error.strerror}. Choose a folder with --out.") from None


def write(folder: Path, results: Sequence[Result]) -> None:
    for result in results:
        for kind, png in result.pictures.items():
            (folder / picture_name(result, kind)).write_bytes(png)
    texts = (json.dumps(as_json(results), indent=2) + "\n", _markdown(results), _junit(results), _html(results))
    for name, text in zip(_FILES, texts, strict=True):
        write_text(folder / name, text)


def picture_name(result: Result, kind: str) -> str:
    return f"{result.shot.name}.{kind}.png"


def as_json(results: Sequence[Result]) -> dict[str, object]:
    return {
        "passed": all(result.passed for result in results),
        "summary": summary(results),
        "screenshots": [_entry(result) for result in results],
    }


def _entry(result: Result) -> dict[str, object]:
    shot = result.shot
    found = result.difference
    return {
        "name": shot.name,
        "path": shot.route.path,
        "viewport": f"{shot.width}x{shot.height}",
        "status": result.status,
        "reason": result.reason,
        "threshold": shot.route.threshold,
        "percent": found and found.percent,
        "pixels": found and found.pixels,
        "images": {kind: picture_name(result, kind) for kind in result.pictures},
    }


def _markdown(results: Sequence[Result]) -> str:
    failed = [result for result in results if not result.passed]
    lines = [f"## Visual check {'failed' if failed else 'passed'}", "", f"{summary(results)}.", ""]
    lines += [f"- `{result.shot.name}`: {_code(result.reason)}" for result in failed[:_MAX_IN_MARKDOWN]]
    if len(failed) > _MAX_IN_MARKDOWN:
        lines.append(f"- and {len(failed) - _MAX_IN_MARKDOWN} more")
    return "\n".join(lines).rstrip() + "\n"


def _code(line: str) -> str:
    """Put text in a code span, the only place where it cannot become a link, a mention or HTML."""
    return "`" + line.replace("`", "'") + "`"


def _junit(results: Sequence[Result]) -> str:
    errors = sum(result.status == "error" for result in results)
    failed = sum(not result.passed for result in results)
    totals = {"tests": str(len(results)), "failures": str(failed - errors), "errors": str(errors)}
    suite = SubElement(root := Element("testsuites", totals), "testsuite", totals, name="visual")
    for result in results:
        case = SubElement(suite, "testcase", classname="visual", name=result.shot.name)
        if not result.passed:
            SubElement(case, "error" if result.status == "error" else "failure", message=result.reason)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _html(results: Sequence[Result]) -> str:
    templates = Environment(loader=PackageLoader("signoff.tools", "visual"), autoescape=True, undefined=StrictUndefined)
    templates.filters["embedded"] = lambda png: f"data:image/png;base64,{b64encode(png).decode()}"
    return templates.get_template(PAGE).render(results=results, summary=summary(results))
