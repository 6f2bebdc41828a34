"""The entry point: gathers the subcommands, and turns errors and notices into plain messages."""

import importlib
import logging
import pkgutil
import sys
from typing import Annotated

import typer

import manicap
from manicap.cli import commands
from manicap.errors import InputError, ManicapError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"manicap {manicap.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Measure how well a network, or a population of neurons, untangles categories."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar replaces sys.stderr to keep lines above itself.
        print(record.getMessage(), file=sys.stderr)


_notices = _Notices()


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input exits with status 2, any other failure with 1."""
    logger = logging.getLogger("manicap")
    logger.addHandler(_notices)
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="manicap")
    except (ManicapError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
