"""What a user's prompt allows. The agent's own words allow nothing."""

import re
from pathlib import Path

ACCEPT = "signoff: accept"
_ACCEPTS = re.compile(r"\s*[`\"“]?signoff:? accept[`\"”]?(?:[.,;!]|[ \t]*$)", re.IGNORECASE | re.MULTILINE)
_PATH = r"[`@\"']?([\w*./-]{0,200}(?:/|\.\w{1,5}))(?![\w/-]|\.\w)[`\"']?"
_ASKS_FOR_A_CHANGE = re.compile(
    r"\b(?:update|change|edit|rewrite|adjust|correct|delete|remove)"
    r"(?: (?:the|tests?|in|from|file|`?test_\w{1,100}`?)){0,5}"
    rf" (?P<paths>{_PATH}(?:(?:,|,? and) {_PATH}){{0,20}})",
    re.IGNORECASE,
)
_DOUBT = re.compile(r"\b(?:not|no|never|without|dont|avoid|why|if|unless|than|instead)\b|n['’]t\b|\?", re.IGNORECASE)
_SENTENCE = re.compile(r"(?<=[.;!?])\s+|\n")
_NAMES_A_TEST = re.compile(r"test|spec|snap", re.IGNORECASE)


def accepts_the_work(prompt: str) -> bool:
    """Only the start of a prompt counts, so that a pasted message of the gate's accepts nothing."""
    return bool(_ACCEPTS.match(prompt))


def freed_tests(prompt: str, root: Path, cwd: Path) -> list[str]:
    """Patterns for the test files that a prompt plainly asks to have changed, as in "update tests/test_price.py"."""
    sentences = (sentence for sentence in _SENTENCE.split(prompt) if not _DOUBT.search(sentence))
    requests = (request for sentence in sentences for request in _ASKS_FOR_A_CHANGE.finditer(sentence))
    paths = [path for request in requests for path in re.findall(_PATH, request["paths"])]
    return [pattern for path in paths if _NAMES_A_TEST.search(path) and (pattern := _pattern(path, root, cwd))]


def _pattern(path: str, root: Path, cwd: Path) -> str:
    """A bare name matches in any folder. A path must exist, from the agent's folder or from the project's."""
    if "/" not in path:
        return path
    for file in ((cwd / path).resolve(), (root / path).resolve()):
        if file != root and file.is_relative_to(root) and file.exists():
            return f"/{file.relative_to(root).as_posix()}"
    return ""
