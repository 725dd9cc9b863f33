"""The entry point. Commands import what they need when they run, so offline ones start fast."""

import typer

from stockade.cli import offline, server

app = typer.Typer(
    help="Check, review and enforce container security policy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
server.register(app)
offline.register(app)


def main() -> None:
    app()
