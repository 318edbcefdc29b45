"""Rules about the source that neither ruff nor import-linter can hold."""

import ast
from collections import Counter
from pathlib import Path

import signoff

ROOT = Path(signoff.__file__).parent
NODES = {file: list(ast.walk(ast.parse(file.read_text()))) for file in ROOT.rglob("*.py")}


def test_no_class_name_is_defined_twice():
    names = Counter(node.name for nodes in NODES.values() for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []


def test_only_the_endings_make_a_stop():
    def makes_one(node):
        return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "Stop"

    assert [file for file, nodes in NODES.items() if any(map(makes_one, nodes))] == [ROOT / "core/endings.py"]
