"""Compares two pictures. Each step works on whole images, inside Pillow."""

from dataclasses import dataclass
from functools import reduce
from io import BytesIO

from PIL import Image, ImageChops, ImageOps

from signoff.core.errors import SignoffError

# What black and white become. A flat colour would hide what the page says there.
_SAME = ("#b4b4b4", "#ffffff")
_CHANGED = ("#780020", "#ff4a78")
_ONLY_IN_ONE = ("#5c3a00", "#ffd480")


class UnreadableError(SignoffError):
    pass


@dataclass(frozen=True)
class Difference:
    old_size: tuple[int, int]
    new_size: tuple[int, int]
    pixels: int
    """How many differ. A pixel that only one picture has is among them."""
    percent: float
    picture: bytes | None
    """A PNG of the new page, faded, with those pixels in colour."""


def difference(old_png: bytes, new_png: bytes, tolerance: int) -> Difference:
    """Compare two pictures. A pixel differs when its red, green or blue has moved by more than `tolerance`."""
    old = _decoded(old_png, "baseline")
    new = _decoded(new_png, "screenshot")
    shared = (0, 0, min(old.width, new.width), min(old.height, new.height))
    distance = reduce(ImageChops.lighter, ImageChops.difference(old.crop(shared), new.crop(shared)).split())
    changed = distance.point([255 * (level > tolerance) for level in range(256)])
    same = changed.histogram()[0]
    total = old.width * old.height + new.width * new.height - changed.width * changed.height
    picture = _drawn(old, new, changed) if same < total else None
    return Difference(old.size, new.size, total - same, 100 * (total - same) / total, picture)


def _decoded(png: bytes, what: str) -> Image.Image:
    try:
        return Image.open(BytesIO(png), formats=["PNG"]).convert("RGB")
    except Image.DecompressionBombError:
        raise UnreadableError(f"the {what} is too large to compare; set full_page = false") from None
    except (OSError, SyntaxError, ValueError):
        hint = ", but a Git LFS pointer" if png.startswith(b"version https://git-lfs") else ""
        raise UnreadableError(f"the {what} is not a whole PNG file{hint}") from None


def _drawn(old: Image.Image, new: Image.Image, changed: Image.Image) -> bytes:
    canvas = Image.new("RGB", (max(old.width, new.width), max(old.height, new.height)), "white")
    for image in (old, new):
        if image.size != changed.size:
            canvas.paste(ImageOps.colorize(image.convert("L"), *_ONLY_IN_ONE))
    grey = new.crop((0, 0, *changed.size)).convert("L")
    canvas.paste(Image.composite(ImageOps.colorize(grey, *_CHANGED), ImageOps.colorize(grey, *_SAME), changed))
    canvas.save(buffer := BytesIO(), "PNG", compress_level=3)
    return buffer.getvalue()
