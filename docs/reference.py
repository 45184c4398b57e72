"""Write reference.md from the docstrings of the public names. Run it with `make docs`."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).with_name("reference.md")
MODULES = "gbjit", "gbjit.kernels", "gbjit.dask", "gbjit.sklearn", "gbjit.plot"
INTRO = """# API reference

The names on this page are public, and so are [those of `gbjit.lightgbm`](lightgbm.md). Everything
else is private. `make docs` writes the page from the docstrings, so make changes there."""

LISTS = "Parameters", "Attributes", "Returns", "Yields", "Raises"  # of terms and their meanings
WIDTH = 100


def page() -> str:
    modules = [importlib.import_module(name) for name in MODULES]
    blocks = [INTRO, "\n".join(["| Module | Names |", "|---|---|", *map(index_line, modules)])]
    for module in modules:
        blocks.append(f"## {module.__name__}")
        if module.__name__ != "gbjit":
            blocks += docstring(module)
        for name in module.__all__:
            blocks += entry(f"{module.__name__}.{name}", getattr(module, name))
    return "\n\n".join(filter(None, blocks)) + "\n"


def index_line(module) -> str:
    prefix = module.__name__.replace(".", "")  # a heading's anchor drops dots
    links = (f"[{name}](#{prefix}{name.lower()})" for name in module.__all__)
    return f"| `{module.__name__}` | {', '.join(links)} |"


def entry(path: str, value) -> Iterator[str]:
    name = path.rpartition(".")[2]
    yield f"### {path}"
    if not inspect.isclass(value):
        yield from function(name, value)
        return
    if inspect.isfunction(value.__init__):
        yield signature(name, value.__init__)
    yield from docstring(value)
    own = dict(members(value))
    properties = {key: member for key, member in own.items() if isinstance(member, property)}
    if properties:
        yield "**Properties**"
        yield "\n".join(
            bullet(f"`{key}`", inspect.getdoc(p) or "") for key, p in properties.items()
        )
    for key in sorted(own.keys() - properties.keys()):
        if inspect.isroutine(method := getattr(value, key)):
            yield f"#### {name}.{key}"
            yield from function(key, method)


def members(cls) -> Iterator[tuple[str, object]]:
    """Public members, inherited ones too, unless another library supplies them."""
    for name in dir(cls):
        if not name.startswith("_"):
            member = inspect.getattr_static(cls, name)
            code = member.fget if isinstance(member, property) else member
            if (getattr(code, "__module__", None) or "").startswith("gbjit."):
                yield name, member


def function(name: str, value) -> Iterator[str]:
    yield signature(name, value)
    yield from docstring(value)


def signature(name: str, value) -> str:
    """Without annotations, whose text depends on the versions of Python and NumPy."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    text = f"{name}{inspect.Signature(parameters)}"
    return fenced(textwrap.fill(text, WIDTH, subsequent_indent="    ", break_on_hyphens=False))


def docstring(value) -> Iterator[str]:
    """A numpydoc string, as blocks of Markdown."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value) or "", flags=re.M)
    yield from prose(summary)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        yield from [terms(body)] if title in LISTS else prose(body)


def prose(text: str) -> Iterator[str]:
    for paragraph in text.strip().split("\n\n"):
        yield fenced(paragraph, "pycon") if paragraph.startswith(">>>") else paragraph


def terms(text: str) -> str:
    """Lines of `name : type`, each followed by an indented description."""
    lines = []
    for term, description in re.findall(r"^(\S.*)((?:\n(?: .*|$))*)", text, re.M):
        name, _, kind = term.partition(" : ")
        if kind or re.fullmatch(r"\**\w+(, \**\w+)*", name):
            term = f"`{name}`" + (f" ({kind})" if kind else "")
        lines.append(bullet(term, description))
    return "\n".join(lines)


def bullet(term: str, description: str) -> str:
    return f"- {term}: {' '.join(description.split())}".removesuffix(": ")


def fenced(code: str, language: str = "text") -> str:
    """Never "python", because the tests run those blocks."""
    return f"```{language}\n{code}\n```"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
