"""`manicap text`: a language model on labelled words or sentences."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import manicap
from manicap.cli import model_options as shared
from manicap.cli.model_options import of_sample
from manicap.cli.options import analysis_options


@analysis_options
def text(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A language model, by Hugging Face name or folder.")
    ],
    file: Annotated[
        Path, Argument(metavar="FILE", help="CoNLL-U, or a table of sentences with columns of labels.")
    ],
    by: Annotated[
        list[str] | None,
        of_sample(
            "LABELS",
            "With commas between: word (the default), lemma, upos, xpos, deprel or a feature such as Number. "
            "For a table, its columns; by default label.",
        ),
    ] = None,
    text: Annotated[
        str | None, of_sample("COLUMN", "A table's sentences; by default text or sentence.", "--text")
    ] = None,
    groups: Annotated[
        str | None, of_sample("COLUMN", "What a table's related sentences share, such as their author.")
    ] = None,
    mask: Annotated[bool, of_sample("", "Measure the mask token in place of each word.", "--mask")] = False,
    reduce: Annotated[
        str, of_sample("HOW", "The mean, first or last of the tokens of a word or a sentence.")
    ] = "mean",
    n_manifolds: shared.NManifolds = None,
    n_points: shared.NPoints = None,
    layers: shared.Layers = None,
    untrained: shared.Untrained = False,
    dtype: shared.Dtype = "float32",
    batch_size: shared.BatchSize = None,
    **options: Any,
) -> Any:
    """Measure how a language model's layers untangle words, their tags or sentences."""
    return manicap.experiments.measure_text(
        model,
        file,
        by=by,
        text=text,
        groups=groups,
        mask=mask,
        reduce=reduce,
        n_manifolds=n_manifolds,
        n_points=n_points,
        layers=layers or None,
        untrained=untrained,
        dtype=dtype,
        batch_size=batch_size,
        **options,
    )
