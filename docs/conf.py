"""Sphinx settings for the manual."""

import skfd

project = "skfd"
release = skfd.__version__
copyright = "2027, the skfd developers"

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
html_theme = "furo"
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
myst_heading_anchors = 3
myst_enable_extensions = ["deflist"]
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,Callback,Module"}
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "capture_repr": (),
    "download_all_examples": False,
}
# scikit-learn's inherited docstrings refer to labels in its own manual.
suppress_warnings = ["ref.ref", "ref.term"]
