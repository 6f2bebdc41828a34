"""The manicap command: one thin file a subcommand, with nothing heavy imported at start-up."""

import sys


def run() -> None:
    """The `manicap` command. It imports late, so that even an early Ctrl-C ends without a traceback."""
    try:
        from manicap.cli.main import main
    except KeyboardInterrupt:
        sys.exit(130)
    main()
