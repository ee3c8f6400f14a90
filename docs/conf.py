from entity_gym import __version__

project = "Entity Gym"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_default_options = {"members": True}
autodoc_mock_imports = [
    "ray",
    "gymnasium",
    "stable_baselines3",
    "sb3_contrib",
    "pettingzoo",
    "torch",
    "matplotlib",
    "onnxruntime",
]
