"""The options that `manicap text` and `manicap images` share."""

from typing import Annotated, Any

from typer import Option


def of_sample(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Points")


def of_model(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Model")


NManifolds = Annotated[int | None, of_sample("N", "At most this many manifolds; by default 50.")]
NPoints = Annotated[int | None, of_sample("N", "This many points in each; by default 20.")]
Layers = Annotated[
    list[str] | None,
    of_model(
        "LAYERS", "Numbers of hidden states, such as 0,4-8; or module names and patterns. By default all."
    ),
]
Untrained = Annotated[bool, of_model("", "Add random weights as epoch 0.", "--untrained")]
Dtype = Annotated[str, of_model("TYPE", "float32; or bfloat16 or float16, for half the memory.")]
BatchSize = Annotated[int | None, of_model("N", "Inputs that run at once; by default 32.")]
