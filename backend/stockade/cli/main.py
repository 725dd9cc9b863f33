"""The entry point. Commands import what they need when they run, so offline ones start fast."""

import typer

app = typer.Typer(
    help="Check, review and enforce container security policy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    app()
