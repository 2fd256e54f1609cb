"""What ships with the package: its folders, and the list of its extras."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
EXAMPLES = _ROOT / "specs"


def install_line(extra: str) -> str:
    """Names the extra's own packages, since `specc[extra]` would fetch another project from PyPI."""
    from importlib.metadata import requires

    entries = (entry.partition(";") for entry in requires("specc") or ())
    wanted = [name.strip() for name, _, marker in entries if marker.replace("'", '"').endswith(f'"{extra}"')]
    return " ".join(["pip install", *(f'"{name}"' for name in wanted)])
