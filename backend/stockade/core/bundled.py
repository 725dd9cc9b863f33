"""Files that a wheel carries inside the package and a checkout keeps beside it."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = (_PACKAGE / "bundled").is_dir()

CONSOLE = _PACKAGE / "bundled/console" if _IN_WHEEL else _PACKAGE.parents[1] / "frontend/dist"
MIGRATIONS = _PACKAGE / "bundled/migrations" if _IN_WHEEL else _PACKAGE.parents[1] / "migrations"
