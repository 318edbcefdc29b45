"""The manual agrees with the code, and its links lead somewhere."""

import re
import runpy
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from rig import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))


def blocks_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline_tokens(page):
    return [token for block in blocks_of(page) for token in block.children or ()]


def local_links(page):
    """Yield each link or image that stays in the repository, as a file and an anchor."""
    for token in inline_tokens(page):
        if target := token.attrGet("href") or token.attrGet("src"):
            parts = urlsplit(target)
            if not parts.scheme:
                file = (page.parent / unquote(parts.path)).resolve() if parts.path else page
                yield file, parts.fragment


def anchors_of(page):
    """Return the anchors that GitHub makes of a page's headings."""
    blocks = blocks_of(page)
    headings = [blocks[index + 1].content for index, block in enumerate(blocks) if block.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_every_link_and_anchor_resolves(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in local_links(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in local_links(REPOSITORY / "README.md")}
    assert set(REPOSITORY.resolve().glob("docs/**/*.md")) - linked == set()


def test_every_source_path_in_the_manual_exists():
    named = {token.content for page in PAGES for token in inline_tokens(page) if token.type == "code_inline"}
    paths = [name for name in named if re.fullmatch(r"(src/signoff|benchmarks|scripts)/[a-z_/.]+", name)]
    assert paths
    assert [path for path in paths if not (REPOSITORY / path).exists()] == []


@pytest.mark.parametrize("name", ["commands.md", "settings.md"])
def test_the_generated_reference_is_up_to_date(name):
    render = runpy.run_path(str(REPOSITORY / "scripts/generate_reference.py"))["PAGES"][name]
    written = (REPOSITORY / "docs" / name).read_text(encoding="utf-8")
    assert written == render(), "Run: .venv/bin/python scripts/generate_reference.py"
