"""The code in the README and the manual runs, and its links lead somewhere."""

import importlib
import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def code_in(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", list(filter(code_in, PAGES)), ids=lambda page: page.stem)
def test_code_runs(page, tmp_path, monkeypatch):
    if page.stem == "gpu" and sys.platform != "linux":
        pytest.skip("it needs numba-cuda")
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code_in(page), "utf-8")
    assert "gb" in runpy.run_path("page.py")


def test_links_resolve():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_every_other_block_is_run_too_or_is_no_code():
    """test_source_map.py applies the diffs."""
    blocks = [
        (kind, page.name, body)
        for page in PAGES
        for kind, body in re.findall(r"```(.*?)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        if kind not in ("python", "text") and not kind.startswith("{")
    ]
    run_by_ci = (ROOT / ".ci" / "run").read_text().splitlines()
    assert {(kind, name) for kind, name, _ in blocks} == {
        ("sh", "README.md"),
        ("diff", "source.md"),
    }
    for body in (body for kind, _, body in blocks if kind == "sh"):
        assert {line.partition("#")[0].strip() for line in body.splitlines()} <= set(run_by_ci)


def test_each_quoted_message_is_in_the_source():
    page = (ROOT / "docs" / "reference" / "errors.md").read_text("utf-8")
    source = "".join(path.read_text("utf-8") for path in (ROOT / "gbjit").rglob("*.py"))
    quoted = re.findall(r"^## (.*)", page, re.MULTILINE)
    assert quoted and [words for words in quoted if words not in source] == []


def test_every_public_name_has_a_docstring():
    page = (ROOT / "docs" / "reference" / "names.md").read_text("utf-8")
    modules = list(map(importlib.import_module, re.findall(r"automodule:: (.*)", page)))
    assert len(modules) == 5
    assert [n for module in modules for n in module.__all__ if not getattr(module, n).__doc__] == []
