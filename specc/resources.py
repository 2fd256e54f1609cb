"""The folders that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
EXAMPLES = _ROOT / "specs"
