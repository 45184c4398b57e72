"""Sphinx's settings for the manual's site, which `make docs` builds."""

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


def setup(app):
    app.connect("autodoc-skip-member", skip_foreign)
