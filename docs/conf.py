"""Settings for the site that `make docs` builds."""

import manicap

project, version = "manicap", manicap.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "imported-members": True}
napoleon_use_ivar = True
# Docstrings are written for `help()`, so those that a class inherits from torch are left out.
autodoc_inherit_docstrings = False
