"""The entry point: gathers the subcommands, and turns errors and notices into plain messages."""

import importlib
import logging
import pkgutil
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Annotated, Any

import typer

import manicap
from manicap.cli import commands
from manicap.cli.options import signature_of
from manicap.cli.output import write
from manicap.errors import InputError, ManicapError, needs_extra

_INTERRUPTED = 130  # as a shell gives it, and as typer does
# What each command needs with its default options.
_EXTRAS = {
    "cost": "speech",
    "demo": "demo",
    "reproduce": "demo",
    "speech": "speech",
    "train": "speech",
    "text": "models",
    "images": "models",
}


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """The program, with the whole list of options for any command that is among the `arguments`."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(_command(module.name, whole=module.name in arguments))
    return app


def _command(name: str, *, whole: bool) -> Callable[..., None]:
    function = getattr(importlib.import_module(f"{commands.__name__}.{name}"), name)

    def command(**options: Any) -> None:
        with needs_extra(_EXTRAS[name]) if name in _EXTRAS else nullcontext():
            function(**options)

    signature = signature_of(function, whole=whole)
    command.__annotations__ = {each.name: each.annotation for each in signature.parameters.values()}
    command.__doc__, command.__signature__ = function.__doc__, signature  # type: ignore[attr-defined]
    return command


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"manicap {manicap.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Measure how well a network, or a population of neurons, untangles categories."""


class _Notices(logging.Handler):
    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.last = record.getMessage()
        # A study goes on when nobody reads its notices any more.
        # sys.stderr is looked up each time: a progress bar replaces it to keep lines above itself.
        with suppress(OSError):
            write(self.last + "\n", sys.stderr)


_notices = _Notices()


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input exits with status 2, Ctrl-C with 130, any other failure with 1."""
    logger = logging.getLogger("manicap")
    logger.addHandler(_notices)
    logger.setLevel(logging.INFO)
    _notices.last = ""
    try:
        build_app(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="manicap")
    except (ManicapError, OSError) as error:
        logger.error("Error: %s", _described(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:  # while the command was still being imported
        logger.error("Stopped.")
        sys.exit(_INTERRUPTED)
    except SystemExit as end:
        # Work that can resume has already said so.
        if end.code == _INTERRUPTED and not _notices.last.startswith("Stopped"):
            logger.error("Stopped.")
        raise


def _described(error: Exception) -> str:
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return " ".join([text, *getattr(error, "__notes__", ())])
