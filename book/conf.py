"""Sphinx settings. `thesis-ml book` builds from a copy of this directory, with executed notebooks."""

project = html_title = "thesis-ml"
author = copyright = "The thesis-ml authors"

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",
]
exclude_patterns = [".doctrees"]
default_role = "code"

nb_execution_mode = "off"
nb_render_markdown_format = "myst"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"
# Lists attributes like parameters, and keeps the trailing underscore of fitted ones.
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True

html_theme = "sphinx_book_theme"
html_static_path = ["_static"]
html_css_files = ["book.css"]
html_theme_options = {"home_page_in_toc": True, "show_toc_level": 2}


def setup(app):
    def skip_generated_member(app, what, name, member, skip, options):
        # scikit-learn adds these to every estimator, with links into its own documentation.
        is_routing_method = name.startswith("set_") and name.endswith("_request")
        # A named tuple's fields are documented in its class.
        is_tuple_field = (member.__doc__ or "").startswith("Alias for field number")
        return True if is_routing_method or is_tuple_field else None

    app.connect("autodoc-skip-member", skip_generated_member)
