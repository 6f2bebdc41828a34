"""`manicap images`: a vision model on a folder for each class."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import manicap
from manicap.cli import model_options as shared
from manicap.cli.model_options import of_sample
from manicap.cli.options import analysis_options


@analysis_options
def images(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A vision model, by Hugging Face name or folder; timm/NAME too.")
    ],
    folder: Annotated[Path, Argument(metavar="FOLDER", help="It holds a folder of images for each class.")],
    reduce: Annotated[
        str, of_sample("HOW", "flatten a layer, take its mean over the image, or its first (class) token.")
    ] = "flatten",
    n_manifolds: shared.NManifolds = None,
    n_points: shared.NPoints = None,
    layers: shared.Layers = None,
    untrained: shared.Untrained = False,
    dtype: shared.Dtype = "float32",
    batch_size: shared.BatchSize = None,
    **options: Any,
) -> Any:
    """Measure how a vision model's layers untangle classes of images."""
    return manicap.experiments.measure_images(
        model,
        folder,
        reduce=reduce,
        n_manifolds=n_manifolds,
        n_points=n_points,
        layers=layers or None,
        untrained=untrained,
        dtype=dtype,
        batch_size=batch_size,
        **options,
    )
