"""Sphinx's settings. `make docs` builds the README, these pages and the API reference."""

project = "fastmlp"
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "imported-members": True, "inherited-members": True}
napoleon_use_ivar = True


def _is_foreign(app, what, name, member, skip, options):
    """Leave out what a class inherits from Python or scikit-learn, which have their own manuals."""
    function = getattr(member, "fget", member)
    is_ours = (getattr(function, "__module__", None) or "").startswith("fastmlp")
    return skip or not is_ours or name.endswith("_request")


def setup(app):
    """Register that rule."""
    app.connect("autodoc-skip-member", _is_foreign)
