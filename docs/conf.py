"""Sphinx's settings for the manual's site, which `make docs` builds."""

from docutils import nodes
from sphinx import addnodes

# Search ranks most hits alphabetically. It puts index entries first, so these pages make some.
PAGES_OF_NAMES = "reference/parameters", "reference/text", "change/hooks"
PAGE_OF_MESSAGES = "reference/errors"

project = html_title = "gbjit"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
myst_heading_anchors = 3
smartquotes = False
default_role = "code"  # docstrings put names in single backquotes

autodoc_typehints = "none"
autodoc_default_options = dict.fromkeys(["members", "undoc-members", "inherited-members"], True)
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False

html_theme = "furo"
html_show_copyright = html_copy_source = False


def skip_foreign(app, what, name, member, skip, options):
    """Inherited members show, unless another library supplies them."""
    code = member.fget if isinstance(member, property) else member
    return skip or not (getattr(code, "__module__", None) or "").startswith("gbjit")


def add_to_index(app, doctree):
    """A name leads to its first mention in a table, and an error's words to their heading."""
    places = {}
    if app.env.docname in PAGES_OF_NAMES:
        for body in doctree.findall(nodes.tbody):
            for literal in body.findall(nodes.literal):
                if (name := literal.astext()).isidentifier() and name not in places:
                    places[name] = f"name-{name}"
                    literal["ids"].append(places[name])
    elif app.env.docname == PAGE_OF_MESSAGES:
        places = {each[0].astext(): each["ids"][0] for each in doctree.findall(nodes.section)}
    for words, anchor in places.items():
        doctree += addnodes.index(entries=[("single", words, anchor, "main", None)])


def setup(app):
    app.connect("doctree-read", add_to_index, priority=100)
    app.connect("autodoc-skip-member", skip_foreign)
