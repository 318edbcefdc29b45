"""Takes the checks out of a target's text."""

import re
import textwrap

from signoff.core.errors import InputError
from signoff.core.protocol.model import Target, all_of
from signoff.core.protocol.typed_commands import (
    CODE_SPAN,
    SUCCEEDS,
    from_bare_text,
    from_code_span,
    is_meant_as_a_command,
    is_unfinished,
    looks_like_a_command,
)
from signoff.core.text import NOTHING, fenced_lines, markdown, one_line

_BULLET = r"\s*(?:[-*+] +)?(?:\[[ xX]\] +)?"
_COLON = r"[*_]{0,2} ?(?:[:：]|[—–-](?= +`))[*_]{0,2}"
_LABEL = rf"[*_]{{0,2}}checks?(?: command)?{_COLON}"
CHECK_LINE = re.compile(rf"{_BULLET}{_LABEL}\s*(?P<rest>.*)", re.IGNORECASE)
# In mid-line the label follows punctuation or has a capital, unlike "add a health check: `GET /health`".
_CHECK_INLINE = re.compile(
    rf"(?:(?<=[.;,!]) +| [—–-] | (?P<bracket>\()| (?=[*_]*(?-i:Check|CHECK)[*_:]+ ?`)){_LABEL} *(?P<rest>\S.*)",
    re.IGNORECASE,
)
# Unlike `Check:`, these also introduce plain words, so they count only before a command.
_OTHER_NAMES = (
    r"(?:(?:how )?to )?(?:acceptance(?: (?:tests?|checks?|criteri(?:a|on)))?|commands?|cmd|run|proof|done when"
    r"|check \d+"
    r"|(?:verif(?:y|ied|ication)|validat(?:e|ed|ion)|test(?:s|ed)?|check(?:ed)?)(?: (?:it )?(?:with|by)| commands?)?)"
)
_OTHER_LABEL = re.compile(
    rf"(?P<before>^{_BULLET}|(?<=[^\d\s][.;!]) +|(?<=\S) [—–-] |(?<=\S) \()"
    rf"(?P<label>[*_]{{0,2}}{_OTHER_NAMES}{_COLON}|(?:check|verif(?:y|ied)) (?:with|by)(?= `)|check(?= `[^`]+`\.?$))"
    r" *(?P<rest>.*)",
    re.IGNORECASE,
)
SHELL_FENCE = re.compile(r"\s*(?:`{3,}|~{3,}) *(?:(?:ba|z)?sh|shell|console|terminal)?")


def has_check(text: str) -> bool:
    return any(CHECK_LINE.match(line) or _CHECK_INLINE.search(line) for line in text.split("\n"))


def is_bare_label(line: str) -> bool:
    match = CHECK_LINE.match(line)
    return match is not None and not match["rest"]


def with_plain_checks(section: str) -> str:
    """Rewrite a section's commands into one form.

    With `Check:` for each other label of a command, and each wrapped command on one line.
    """
    lines = section.split("\n")
    fenced = fenced_lines(section)
    result = []
    number = 0
    while number < len(lines):
        line = lines[number]
        is_code = number in fenced
        number += 1
        if not is_code:
            line = _relabelled(line, lines, number)
            while number < len(lines) and number not in fenced and _goes_on(line, lines[number]):
                line = line.removesuffix("\\").rstrip() + " " + lines[number].strip()
                number += 1
        result.append(line)
    return "\n".join(result)


def _relabelled(line: str, lines: list[str], following: int) -> str:
    match = _OTHER_LABEL.search(line)
    if not match or has_check(line) or line.count("`", 0, match.start()) % 2:
        return line
    below = (lines[number] for number in range(following, len(lines)) if lines[number].strip())
    if not _starts_with_a_command(match["rest"] or next(below, "").lstrip(" \t-*+")):
        return line
    if not match["rest"] and match.start():  # a bare label needs a line of its own
        return f"{line[: match.start()]}\n   Check:"
    return f"{line[: match.start('label')]}Check: {match['rest']}".rstrip()


def _starts_with_a_command(text: str) -> bool:
    if SHELL_FENCE.fullmatch(text):
        return True
    text = re.sub(r"^run:? +", "", text, flags=re.IGNORECASE)
    if text.startswith("`") and not text.startswith("```"):
        return is_meant_as_a_command(text.lstrip("`").partition("`")[0])
    return looks_like_a_command(text)


def _goes_on(line: str, following: str) -> bool:
    """Whether the command on a line goes on in the next."""
    if not following.strip() or re.match(r"\s*(?:[-*+]|\d+[.)]|#+) ", following) or has_check(following):
        return False
    label = CHECK_LINE.match(line) or _CHECK_INLINE.search(line)
    text = label["rest"] if label else line.lstrip(" \t-*+")
    if "`" in text:
        return text.count("`") % 2 == 1 and (bool(label) or (text[0] == "`" and is_unfinished(text)))
    is_command = bool(label and text) or looks_like_a_command(text)
    return is_command and (is_unfinished(text) or bool(re.match(r"\s+(?:--?[A-Za-z]|&& |\|\|? )", following)))


def read_target(item: str) -> Target:
    lines = item.split("\n")
    fenced = fenced_lines(item)
    words: list[str] = []
    commands: list[str] = []
    number = 0
    while number < len(lines):
        line = lines[number]
        match = None if number in fenced else CHECK_LINE.match(line) or _CHECK_INLINE.search(line)
        number += 1
        if not match:
            words.append(line)
        elif match["rest"]:
            bracketed = match.groupdict().get("bracket")
            found, remark = _commands_in(re.sub(r"\)\.?$", "", match["rest"]) if bracketed else match["rest"])
            commands += found
            words += filter(None, [line[: match.start()], remark])
            if found:
                more, used = _listed_commands(lines[number:])
                commands += more
                number += used
        else:
            found, used = _commands_below(lines[number:], lines[0])
            commands += found
            number += used
    check = all_of(commands)
    return Target(text="\n".join(words).strip() or f"`{check}` succeeds.", check=check)


def _commands_in(rest: str) -> tuple[list[str], str]:
    """The commands after `Check:`, and any words about them, which stay in the target's text."""
    rest = re.sub(r"^run:? +(?=`)", "", rest, flags=re.IGNORECASE)
    if NOTHING.fullmatch(rest) and "`" not in rest:
        return [], ""
    if "`" not in rest and rest[0] not in "‘’“”´":
        return [from_bare_text(rest)], ""
    commands = []
    left = rest
    while span := CODE_SPAN.match(left):
        commands.append(from_code_span(span[2]))
        left = re.sub(rf"^\s*{SUCCEEDS}?\s*(?:,|;|&&)?\s*(?:(?:and|then|also)\s+)*(?=`)", "", left[span.end() :])
    if not commands:
        raise InputError(
            f"It is not clear what to run in the TARGET line “Check: {one_line(rest, 80)}”. "
            "Put the command first, between two backticks."
        )
    if re.search(r"\b(?:and|or|then|also|plus) `[^`]* ", left):
        raise InputError(
            f"The TARGET line “Check: {one_line(rest, 80)}” seems to hold a second command. "
            "Give each its own `Check:` line, and move other words into the target."
        )
    return commands, rest if left.strip(" .\\") else ""


def _commands_below(lines: list[str], title: str) -> tuple[list[str], int]:
    """The code block, or the lines of commands, under a bare `Check:`; and how many lines they take."""
    block = textwrap.dedent("\n".join(lines))
    first = next(iter(markdown.parse(block)), None)
    if first and first.type == "fence" and first.map:
        return [script_in(first.content)], first.map[1]
    commands = []
    used = 0
    for line in lines:
        text = re.sub(r"^\s*(?:(?:[-*+]|\d+[.)]) +)?(?:\[[ xX]\] +)?", "", line)
        if text and not CODE_SPAN.match(text) and not looks_like_a_command(text):
            break
        if text:
            commands += _commands_in(text)[0]
        used += 1
    if not commands:
        raise InputError(f"The TARGET “{one_line(title, 60)}” has `Check:` with no command. Put one between backticks.")
    return commands, used


def _listed_commands(lines: list[str]) -> tuple[list[str], int]:
    """Further commands that stand alone on the lines right below a check; and how many lines they take."""
    commands = []
    for line in lines:
        span = CODE_SPAN.fullmatch(re.sub(r"^\s*(?:[-*+] +|and +)?", "", line).rstrip("."))
        if not span or "`" in span[2] or not looks_like_a_command(span[2]):
            break
        commands.append(from_code_span(span[2]))
    return commands, len(commands)


def script_in(code_block: str) -> str:
    """The script in a code block, without the prompts of a pasted terminal session."""
    script = re.sub(r"^\$ ", "", code_block.strip(), flags=re.MULTILINE)
    if script.endswith("\\") and is_unfinished(script):
        raise InputError(f"The check “{one_line(script, 80)}” breaks off at its end. Finish it, or drop the backslash.")
    return script
