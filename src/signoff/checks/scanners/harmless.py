"""Calls that a scanner takes for dangerous, although no outside data reaches them."""

import ast
import warnings
from collections.abc import Iterator

_RUNNERS = {"eval", "exec", "system", "popen", "Popen", "run", "call", "check_call", "check_output", "getoutput"}
_RUNNERS |= {"getstatusoutput", "create_subprocess_shell"}
_LOADERS = {"load", "loads", "Unpickler", "read_pickle", "open", "unsafe_load"}
_TRUSTED = ("sys.executable",)
_QUOTERS = ("shlex.quote", "shlex.join", "quote", "int", "float", "len")


def harmless_lines(source: bytes) -> set[int]:
    """Lines on which such calls start, and all of them are harmless."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        known = _Bindings(tree)
        verdicts = [(call.lineno, known.is_harmless(call)) for call in _risky_calls(tree)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    return {line for line, fine in verdicts if fine} - {line for line, fine in verdicts if not fine}


def _risky_calls(tree: ast.AST) -> Iterator[ast.Call]:
    for node in ast.walk(tree):
        if not isinstance(node, ast.Call) or ast.unparse(node.func) == "open":
            continue
        if _last_name(node) in _RUNNERS | _LOADERS or any(word.arg == "verify" for word in node.keywords):
            yield node


def _last_name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


class _Bindings:
    """What the names of a file can hold. Scopes are not told apart, which errs towards a finding."""

    def __init__(self, tree: ast.AST) -> None:
        self._values: dict[str, list[ast.expr | None]] = {}
        assigned: dict[ast.AST, ast.expr | None] = {}
        for node in ast.walk(tree):  # a statement comes before its targets
            match node:
                case ast.Assign(targets=targets, value=value):
                    assigned |= dict.fromkeys(targets, value)
                case ast.AnnAssign(target=target, value=given) | ast.AugAssign(target=target, value=given):
                    assigned[target] = given
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.MatchAs(name=str(name)):
                    self._values.setdefault(name, []).append(assigned.get(node))
                case ast.alias():
                    self._values.setdefault(node.asname or node.name, []).append(None)

    def is_harmless(self, call: ast.Call) -> bool:
        if any(word.arg == "verify" for word in call.keywords):
            return False
        if _last_name(call) in _LOADERS:
            return _is_own_data(call)
        shell = _last_name(call) not in ("eval", "exec")
        return bool(call.args) and self._is_fixed(call.args[0], frozenset(), shell)

    def _is_fixed(self, node: ast.expr | None, seen: frozenset[str], shell: bool) -> bool:
        """Whether an expression is made only of literals and, for a shell, of quoted words."""
        parts: list[ast.expr | None]
        match node:
            case ast.Constant():
                return True
            case ast.Attribute():
                return ast.unparse(node) in _TRUSTED
            case ast.Call():
                return shell and ast.unparse(node.func) in _QUOTERS
            case ast.Name(id=name) if name in self._values and name not in seen and len(seen) < 4:
                parts, seen = self._values[name], seen | {name}
            case ast.JoinedStr(values=items) | ast.Tuple(elts=items):
                parts = [*items]
            case ast.FormattedValue(value=value):
                parts = [value]
            case ast.BinOp(left=first, right=second) | ast.IfExp(body=first, orelse=second):
                parts = [first, second]
            case _:
                return False
        return all(self._is_fixed(part, seen, shell) for part in parts)


def _is_own_data(call: ast.Call) -> bool:
    """Whether a call loads safe data: a copy by pickle, YAML that calls nothing, or a file (mostly its own cache)."""
    words = ast.unparse(call)
    if "yaml" in words or "Loader" in words:
        return "FullLoader" in words
    if _last_name(call) in ("loads", "unsafe_load"):
        return bool(call.args) and isinstance(call.args[0], ast.Call) and _last_name(call.args[0]) == "dumps"
    return not any(word in words for word in ("request", "BytesIO", "urlopen", "makefile", "stdin"))
