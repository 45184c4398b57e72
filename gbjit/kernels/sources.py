"""Which source files a kernel's code can depend on: its own, and all that those import."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

_FOLDER = Path(__file__).parent


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _module_name(path: Path) -> str:
    return ".".join([str(__package__), *path.relative_to(_FOLDER).with_suffix("").parts])


# Read at import, so that they are the code that this process runs.
_SOURCES = {_module_name(path): path.read_bytes() for path in _FOLDER.rglob("*.py")}
# These decide when code is compiled and run, but no kernel's code comes from them.
_HOSTS = {f"{__package__}.{name}" for name in ("cache", "sources", "threads")}


def is_tracked(module: str) -> bool:
    return module in _SOURCES


@cache
def fingerprint(module: str) -> str:
    """Changes with any edit to the module or to what it imports, however indirectly."""
    found, waiting = set(), {module}
    while waiting:
        found.add(name := waiting.pop())
        waiting |= _imports(name) - found
    return digest(_SOURCES[name] for name in sorted(found))


@cache
def _imports(module: str) -> frozenset[str]:
    names = set()
    for node in ast.parse(_SOURCES[module]).body:  # compiled code sees only a module's globals
        for statement in () if isinstance(node, ast.FunctionDef) else ast.walk(node):
            if isinstance(statement, ast.Import):
                names |= {alias.name for alias in statement.names}
            elif isinstance(statement, ast.ImportFrom):
                relative = "." * statement.level + (statement.module or "")
                parent = resolve_name(relative, module.rpartition(".")[0])
                for alias in statement.names:
                    child = f"{parent}.{alias.name}"
                    names.add(child if child in _SOURCES else parent)
    packages = {f"{name}.__init__" for name in names}
    return frozenset((names | packages) & _SOURCES.keys() - _HOSTS)
