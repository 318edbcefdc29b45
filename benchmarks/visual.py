"""Compares one 1280x800 pair, a page and the same page shifted, beside pixelmatch. Each gets and gives PNG bytes."""

from io import BytesIO
from statistics import median
from time import process_time

from browser import chromium
from PIL import Image
from pixelmatch.contrib.PIL import pixelmatch
from rig import REPOSITORY

from signoff.core.text import markdown
from signoff.tools.visual.pixels import difference

ROUNDS, SHIFT = 3, 8


def pair() -> list[bytes]:
    text = markdown.render((REPOSITORY / "docs/visual.md").read_text())
    with chromium() as browser:
        page, pictures = browser.new_page(viewport={"width": 1280, "height": 800}), []
        for margin in (0, SHIFT):
            page.set_content(f"<body style='margin: {margin}px 40px; font: 16px sans-serif; columns: 2'>{text}")
            pictures.append(page.screenshot())
    return pictures


def ours(old: bytes, new: bytes) -> int:
    return difference(old, new, tolerance=8).pixels


def theirs(old: bytes, new: bytes) -> int:
    picture = Image.new("RGBA", (1280, 800))
    pixels = pixelmatch(Image.open(BytesIO(old)), Image.open(BytesIO(new)), picture)
    picture.save(BytesIO(), "PNG")
    return pixels


if __name__ == "__main__":
    pictures, times, pixels = pair(), {ours: [], theirs: []}, {}
    for compare in (ours, theirs) * ROUNDS:
        started = process_time()
        pixels[compare] = compare(*pictures)
        times[compare].append(process_time() - started)
    for name, compare in (("Signoff", ours), ("pixelmatch", theirs)):
        print(f"{name:<11}{median(times[compare]):7.3f} s of CPU time, {pixels[compare]:,} pixels differ")
    print(f"Ratio: {median(times[ours]) / median(times[theirs]):.3f} (the aim is at most 0.1)")
