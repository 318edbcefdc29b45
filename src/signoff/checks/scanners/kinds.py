"""What a file is, by its path."""

import re
from pathlib import PurePosixPath

_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_REQUIREMENTS = re.compile(r"(^|/)(requirements/[^/]+|[^/]*requirements[^/]*|constraints[^/]*)\.(txt|in)\Z")
_TEST = re.compile(r"(^|/)((tests?|__tests__)/|test_[^/]*\Z|(conftest|tests?)\.py\Z)|[._](test|spec)\.\w+\Z")


def is_python(path: str) -> bool:
    return PurePosixPath(path).suffix in (".py", ".pyw")


def is_source(path: str) -> bool:
    return is_python(path) or PurePosixPath(path).suffix in _SCRIPTS


def is_requirements(path: str) -> bool:
    return bool(_REQUIREMENTS.search(path))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_scanned(path: str) -> bool:
    """Whether any scanner cares about such a file."""
    return is_source(path) or is_requirements(path)
