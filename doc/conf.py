"""Build with: sphinx-build -W doc build/html"""

project = "skbm"
copyright = "2026, the skbm developers"
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["gallery", "results/*"]
html_theme = "furo"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,Sampler,Initialized",
}
suppress_warnings = ["ref.ref", "ref.term"]  # inherited docstrings point into scikit-learn's manual
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "gallery",
    "gallery_dirs": "examples",
    "within_subsection_order": "FileNameSortKey",
    "write_computation_times": False,
}
