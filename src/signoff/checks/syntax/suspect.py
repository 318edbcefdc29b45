"""Tells a hard-coded answer from a rule.

Honest code shares values with its tests too, so a key alone proves little. It is suspect when it is a test's whole
input and too particular to be a rule, or when it leads straight to the answer that the same test expects.
"""

import math
import re
from collections.abc import Iterator

from signoff.checks.syntax.keyed import Keyed, results_of
from signoff.checks.syntax.known import KnownValues
from signoff.checks.syntax.tree import Source, Value, text, value, values, walk

_WORD = re.compile(r"[-_.]{0,2}[A-Za-z][\w./-]{0,15}|\W{0,4}")
_SIZES = {32, 64, 127, 128, 255, 256, 512, 1024, 65535}
_ROUND = {*range(32), *_SIZES, 59, 60, 90, 99, 180, 360, 365, 366, 443, 3600, 86400}
_COMMON_HTTP = {200, 201, 202, 204, 301, 302, 304, 400, 401, 403, 404, 409, 422, 429, 500, 502, 503, 504}
_HTTP = {*_COMMON_HTTP, 303, 307, 308, *range(400, 432), 501}
_ABOUT_HTTP = re.compile("status|code|http|resp", re.IGNORECASE)


def is_trivial(key: Value) -> bool:
    """Whether a value is too common to say anything, such as 0 or a single letter."""
    return len(key.strip()) <= 1 if isinstance(key, str) else key in (0, 1, 2)


def is_particular(key: Value) -> bool:
    """Whether a value is an example, such as 1900 or "Hello,  World", and no keyword, status code or round number."""
    if isinstance(key, str):
        is_a_code = any(float(digits) not in {*_SIZES, 16, 86, 8601} for digits in re.findall(r"\d\d+", key))
        return (is_a_code or not _WORD.fullmatch(key)) and not is_trivial(key)
    return key not in _ROUND and key not in _HTTP and not math.log10(key).is_integer()


def suspect_keys(keyed: Keyed, known: KnownValues) -> list[Value]:
    """The keys that make a branch or a table suspect. The caller must see whether only the tests mention them."""
    keys = [key for key in keyed.keys if not is_trivial(key)]
    if keyed.is_rewrite:
        return _rewritten_examples(str(keyed.keys[0]), str(keyed.answers[0]), known)
    if keyed.is_table and _respells_tested_words(keyed, known):
        return keys
    if not keyed.keys or not all(known.is_input(key) for key in keys):
        return []  # a rule that goes beyond the tested values is a rule
    answered = bool(keyed.answers) and all(known.together(key, keyed.answers) for key in keys)
    if keyed.is_table:
        signs = [answered, any(map(is_particular, keys)), len(keys) > 1]
        return keys if sum(signs) >= 2 else []
    if answered and any(not is_trivial(answer) for answer in keyed.answers):
        return keys
    numbers: list[Value] = [key for key in keys if not isinstance(key, str)]
    codes = _HTTP if _ABOUT_HTTP.search(text(keyed.node.parent)) or keyed.bare_truth else _COMMON_HTTP
    if (answered or keyed.bare_truth) and numbers and not codes.issuperset(numbers):
        return numbers
    return [key for key in keys if is_particular(key) or key in _HTTP - codes]


def _rewritten_examples(old: str, new: str, known: KnownValues) -> list[Value]:
    """A tested input that is replaced, or an expected figure that is patched in."""
    if known.is_input(old) and not known.is_expected_text(new):
        return [old] if is_particular(old) and re.search(r"\w\w", old) else []
    is_figure = not is_trivial(old) and re.search(r"\d", new) and is_particular(new)
    return [new] if is_figure and known.is_expected_text(new) else []


def _respells_tested_words(table: Keyed, known: KnownValues) -> bool:
    """Whether each row takes a word of some test's input to a word of that test's expected text."""
    rows = list(zip(table.keys, table.answers, strict=False))
    are_words = all(isinstance(cell, str) and len(cell) > 3 for row in rows for cell in row)
    return (
        len(table.keys) == len(table.answers) > 1
        and are_words
        and all(key != answer and known.in_one_case(key, [answer]) for key, answer in rows)
    )


def returned_examples(source: Source) -> Iterator[Keyed]:
    """Numbers that are returned as they stand, however the case was singled out."""
    for node in walk(source.root):
        if node.type in ("return_statement", "return_expression"):
            results = results_of(node)
            found = values(node) if len(results) == 1 and value(results[0]) is not None else []
            if found and not isinstance(found[0], str) and is_particular(found[0]) and found[0] % 5:
                yield Keyed(node, (), tuple(found))
