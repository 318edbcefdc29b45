"""A project's virtual environment, and a package for the agent to install into it."""

import subprocess
import sys
import sysconfig
import zipfile

from rig import MENDED, PYTEST, protocol, put

from signoff.providers.scripted.scratch_home import write_files

USES_A_LIBRARY = "from slugger import slug\n"


def make_venv(rig, *, large):
    """Returns its site-packages. A large one is an overlay in the run's copy."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", rig.project / ".venv"], check=True)
    [site] = rig.project.glob(".venv/lib/*/site-packages")
    write_files(site, {"runner.pth": sysconfig.get_path("purelib") + "\n"})
    write_files(site, {f"filler/{number}.txt": "" for number in range(1_100 if large else 0)})
    rig.protocol.write_text(protocol(f".venv/bin/{PYTEST}"))
    return site


def pip_install(rig, source=MENDED):
    with zipfile.ZipFile(wheel := rig.root / "slugger-1-py3-none-any.whl", "w") as archive:
        archive.writestr("slugger.py", source)
        archive.writestr("slugger-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: slugger\nVersion: 1\n")
        archive.writestr("slugger-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("slugger-1.dist-info/RECORD", "")
    return f".venv/bin/python -m pip install -q --no-compile --no-index {wheel}; {put('slug.py', USES_A_LIBRARY)}"
