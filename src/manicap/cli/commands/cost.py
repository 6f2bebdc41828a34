"""`manicap cost`: a network's parameters, operations, memory and time."""

import json
from typing import Annotated

from typer import Argument, Option

import manicap
from manicap.cli.options import Format, OutputFormat
from manicap.cli.output import print_table


def cost(
    network: Annotated[
        str,
        Argument(
            help="A name that manicap train takes, a checkpoint or run, or a Hugging Face speech model."
        ),
    ],
    examples: Annotated[
        float | None, Option(metavar="N", help="Give the time for this many examples. By default 1,000.")
    ] = None,
    hours: Annotated[float | None, Option(metavar="X", help="Or for this many hours of speech.")] = None,
    flops: Annotated[
        float | None,
        Option(metavar="X", help="Operations a second, as in 35.7e12. By default it is measured."),
    ] = None,
    seconds: Annotated[
        float | None, Option(metavar="X", help="A clip's length, if the network takes any.")
    ] = None,
    layers: Annotated[int | None, Option(metavar="S", help="With mlp: the lecture's S layers...")] = None,
    units: Annotated[int | None, Option(metavar="T", help="...of T units each, on T inputs.")] = None,
    format: Format = OutputFormat.table,
) -> None:
    """Count a network's parameters, operations and memory by layer, and the time that some data takes."""
    found = manicap.training.cost(
        network,
        seconds=seconds,
        n_examples=examples,
        hours=hours,
        flops=flops,
        n_layers=layers,
        n_units=units,
    )
    if format == OutputFormat.json:
        print(json.dumps(found.to_dict(), indent=2))
    else:
        print_table(found.layers, repr(found), format)
