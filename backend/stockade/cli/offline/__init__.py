"""Commands that need no server. Each imports the engine only when it runs."""

import typer

from stockade.cli.offline import commands


def register(app: typer.Typer) -> None:
    for command in (commands.check, commands.lint, commands.query, commands.diff, commands.fmt):
        app.command(rich_help_panel="Offline")(command)
