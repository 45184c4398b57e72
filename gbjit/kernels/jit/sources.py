"""Which source files a kernel's code can depend on: its own, and all that those import."""

import dis
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

FOLDER = Path(__file__).parents[1]
PACKAGE = str(__package__).rpartition(".")[0]


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _module_name(path: Path) -> str:
    return ".".join([PACKAGE, *path.relative_to(FOLDER).with_suffix("").parts])


# Read at import, so that they are the code that this process runs.
_SOURCES = {_module_name(path): path.read_bytes() for path in FOLDER.rglob("*.py")}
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
    """At its top level, since compiled code sees only a module's globals."""
    # From bytecode, because Python 3.11's `ast.parse` can fail beside another thread's.
    steps = dis.get_instructions(compile(_SOURCES[module], module, "exec"))
    values = [(step.opname, step.argval) for step in steps if step.opname != "EXTENDED_ARG"]
    names = set()
    for i, (operation, imported) in enumerate(values):
        if operation == "IMPORT_NAME":
            (_, level), (_, members) = values[i - 2 : i]
            parent = resolve_name("." * level + imported, module.rpartition(".")[0])
            for member in members or [""]:
                child = f"{parent}.{member}"
                names.add(child if child in _SOURCES else parent)
    packages = {f"{name}.__init__" for name in names}
    return frozenset((names | packages) & _SOURCES.keys() - _HOSTS)
