"""What Signoff says to models, as Markdown templates. A missing value is an error."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from signoff.core.text import clip, one_line, some


def quoted(text: str) -> str:
    """Put text in a code fence that is longer than any in the text, so that the text cannot close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip(chr(10))}\n{fence}"


_templates = Environment(
    loader=PackageLoader("signoff.config", "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(quoted=quoted, clip=clip, one_line=one_line, some=some)


def render(name: str, /, **values: object) -> str:
    text = _templates.get_template(f"{name}.md").render(**values).strip()
    return text.encode(errors="replace").decode()  # a file's name need not be valid Unicode
