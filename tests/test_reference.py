"""docs/reference.md follows the docstrings."""

import importlib
import re

from docs import reference


def test_the_page_is_current():
    is_current = reference.PAGE.read_text("utf-8") == reference.page()
    assert is_current, "docs/reference.md is stale; run `make docs`"


def test_every_public_name_has_a_docstring_and_a_working_link():
    page = reference.page()
    headings = re.findall(r"^### (.*)", page, re.M)
    expected = []
    for module in map(importlib.import_module, reference.MODULES):
        assert all(getattr(module, name).__doc__ for name in module.__all__)
        expected += [f"{module.__name__}.{name}" for name in module.__all__]
    assert headings == expected
    assert re.findall(r"\]\(#(.*?)\)", page) == [h.replace(".", "").lower() for h in headings]


def test_a_class_shows_inherited_members_but_not_private_or_foreign_ones():
    page = reference.page()
    assert "#### GBJitClassifier.fit\n\n```text\nfit(X, y, sample_weight=None, *, " in page
    assert "#### Booster.load\n\n```text\nload(path)\n" in page
    assert "- `n_trees`" in page
    assert not re.search(r"^#### \w+\.(_|score$|set_fit_request)", page, re.M)


def test_numpydoc_becomes_markdown():
    def double(x, y):
        """Twice.

        Parameters
        ----------
        x : int
            First,
            and more.

            Further.
        y

        Examples
        --------
        >>> 2
        2
        """

    assert list(reference.docstring(double)) == [
        "Twice.",
        "**Parameters**",
        "- `x` (int): First, and more. Further.\n- `y`",
        "**Examples**",
        "```pycon\n>>> 2\n2\n```",
    ]
