"""Options and exit statuses that the offline commands share."""

from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Status(IntEnum):
    FINE = 0
    FAILS = 1
    UNUSABLE = 2


class Format(StrEnum):
    TEXT = "text"
    COMPILER = "compiler"
    JSON = "json"
    SARIF = "sarif"


class Threshold(StrEnum):
    BLOCKED = "blocked"
    PARTIAL = "partial"
    BROAD = "broad"
    IMPLICIT = "implicit"
    NEVER = "never"


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Profiles, or folders that hold them.")
]
Base = Annotated[
    Path | None,
    typer.Option(
        "--base",
        "-b",
        exists=True,
        file_okay=False,
        help="Where includes are found, instead of /etc/apparmor.d.",
    ),
]
Includes = Annotated[
    list[Path] | None,
    typer.Option(
        "-I", "--include", exists=True, file_okay=False, help="Look here first for includes."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Style = Annotated[Format, typer.Option("--format", help="`compiler` is one line for each result.")]
