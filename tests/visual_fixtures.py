"""Plans and pictures, for the tests of `signoff visual`."""

import sys
from io import BytesIO

from PIL import Image

from signoff.providers.scripted.scratch_home import write_files
from signoff.tools.visual.plan import make_plan
from signoff.workspace.ignore import BASELINES

SERVE = f"{sys.executable} -m http.server --bind 127.0.0.1 {{port}}"
TABLE = f"[visual]\nserver = '{SERVE}'\nviewports = '200x100'\nroutes = ['/']\n"
BASELINE = f"{BASELINES}/index@200x100.png"
COMPARE = "signoff visual compare"
RED, WHITE = (255, 0, 0), (255, 255, 255)


def planned(folder, table=TABLE, **flags):
    write_files(folder, {"signoff.toml": table})
    return make_plan(folder, flags)


def png(size=(100, 100), rows=0, colour=RED):
    image = Image.new("RGB", size, WHITE)
    image.paste(colour, (0, 0, size[0], rows))
    image.save(buffer := BytesIO(), "PNG")
    return buffer.getvalue()


def opened(data):
    return Image.open(BytesIO(data)).convert("RGB")
