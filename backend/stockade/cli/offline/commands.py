"""The flags and help of each command. The work is in `run`, which loads the engine."""

from typing import Annotated

import typer

from stockade.cli.offline.options import (
    Base,
    Files,
    Format,
    Includes,
    Json,
    Level,
    Style,
    Threshold,
)


def check(
    files: Files,
    host: Annotated[
        list[str], typer.Option(metavar="FILE", help="A host profile. Several apply together.")
    ],
    host_profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which profile of the host file to use.")
    ] = None,
    fail_on: Annotated[
        Threshold, typer.Option(help="Exit with 1 on findings of this severity or worse.")
    ] = Threshold.BLOCKED,
    everything: Annotated[
        bool, typer.Option("--all", help="Show broad and implicit findings in full.")
    ] = False,
    base: Base = None,
    include: Includes = None,
    style: Style = Format.TEXT,
    json: Json = False,
) -> None:
    """Find what container profiles allow and a host profile denies."""
    from stockade.cli.offline import run

    with run.reading(base, include, json) as reader:
        style = Format.JSON if json else style
        status = run.check(reader, files, host, host_profile, fail_on, style, everything)
    raise typer.Exit(status)


def lint(
    files: Files,
    fail_on: Annotated[
        Level, typer.Option(help="Exit with 1 on diagnostics of this severity or worse.")
    ] = Level.ERROR,
    base: Base = None,
    include: Includes = None,
    style: Style = Format.TEXT,
    json: Json = False,
) -> None:
    """Find errors, rules with no effect and dangerous grants in AppArmor profiles."""
    from stockade.cli.offline import run

    with run.reading(base, include, json) as reader:
        status = run.lint(reader, files, fail_on, Format.JSON if json else style)
    raise typer.Exit(status)


def query(
    file: Annotated[str, typer.Argument(metavar="FILE")],
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="End a folder with `/`.")],
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which profile of the file to ask.")
    ] = None,
    host: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Answer under this host profile too.")
    ] = None,
    base: Base = None,
    include: Includes = None,
    json: Json = False,
) -> None:
    """Say what a profile allows on each path, and which rules decide."""
    from stockade.cli.offline import run

    with run.reading(base, include, json) as reader:
        status = run.query(reader, file, paths, profile, host or [], json)
    raise typer.Exit(status)


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 1 if the meaning changes.")
    ] = False,
    base: Base = None,
    include: Includes = None,
    json: Json = False,
) -> None:
    """List the accesses that a new version of a profile grants and revokes."""
    from stockade.cli.offline import run

    with run.reading(base, include, json) as reader:
        status = run.diff(reader, old, new, exit_code, json)
    raise typer.Exit(status)


def fmt(
    files: Files,
    write: Annotated[bool, typer.Option("--write", "-w", help="Rewrite the files.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Name the files that would change, and exit with 1.")
    ] = False,
    base: Base = None,
    include: Includes = None,
    json: Json = False,
) -> None:
    """Print profiles with even layout, keeping every comment. Includes are not read."""
    from stockade.cli.offline import run

    if write and check:
        raise typer.BadParameter("give either --write or --check")
    with run.reading(base, include, json) as reader:
        status = run.fmt(reader, files, write, check, json)
    raise typer.Exit(status)
