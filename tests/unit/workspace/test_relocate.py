"""A copy that cannot be mounted must still run its own code."""

import os
from pathlib import Path

from signoff.providers.scripted.scratch_home import write_files
from signoff.workspace.relocate import relocate_environments, variables_for

ROOT = Path("/home/a/shop")


def test_variables_name_the_copy_and_not_a_neighbour_of_the_project(tmp_path):
    moved = variables_for(tmp_path, ROOT, {"PATH": f"{ROOT}/bin:{ROOT}-old/bin"})
    assert moved["PATH"] == f"{tmp_path}/bin:{ROOT}-old/bin"


def test_the_copys_source_is_on_pythons_path(tmp_path):
    (tmp_path / "src").mkdir()
    assert variables_for(tmp_path, ROOT, {"PYTHONPATH": "lib"})["PYTHONPATH"] == f"lib{os.pathsep}{tmp_path}/src"


def test_an_editable_install_is_pointed_at_the_copy(tmp_path):
    link = ".venv/lib/python3.11/site-packages/shop.pth"
    write_files(tmp_path, {".venv/pyvenv.cfg": "", link: f"{ROOT}/src\n"})
    relocate_environments(tmp_path, ROOT)
    assert (tmp_path / link).read_text() == f"{tmp_path}/src\n"


def test_a_binary_program_is_left_alone(tmp_path):
    write_files(tmp_path, {".venv/pyvenv.cfg": "", ".venv/bin/tool": ""})
    (tmp_path / ".venv/bin/tool").write_bytes(binary := b"\xff" + bytes(ROOT))
    relocate_environments(tmp_path, ROOT)
    assert (tmp_path / ".venv/bin/tool").read_bytes() == binary
