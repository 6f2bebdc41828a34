"""`manicap speech`: a network on a corpus."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import manicap
from manicap.cli.options import analysis_options

if TYPE_CHECKING:
    from manicap.study.results import Results


def _clips(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Clips")


def _network(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Network")


@analysis_options
def speech(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A wav2vec2, HuBERT, WavLM or Whisper model by Hugging Face name or folder; or a checkpoint "
            "or a whole run from manicap train.",
        ),
    ],
    corpus: Annotated[
        Path,
        Argument(
            metavar="CORPUS",
            help="LibriSpeech, Common Voice, TIMIT, VCTK, Buckeye, a folder per word, audio with "
            "annotations, or a manifest in CSV or JSON lines.",
        ),
    ],
    by: Annotated[
        list[str] | None,
        _clips(
            "KINDS",
            "Any of word (the default), speaker, phoneme, character and pos, with commas between; any "
            "column of the manifest or tier of the annotations, such as accent; or the paper's "
            "wsj-words, librispeech-words, timit-words and timit-phonemes.",
        ),
    ] = None,
    alignments: Annotated[
        Path | None, _clips("PATH", "TextGrid or CTM files, if they are not inside the corpus.")
    ] = None,
    n_manifolds: Annotated[int | None, _clips("N", "At most this many manifolds; by default 50.")] = None,
    n_points: Annotated[int | None, _clips("N", "At most this many clips in each; by default 20.")] = None,
    window: Annotated[
        float | None,
        _clips("SECONDS", "A clip's length. By default 2, or 1 for small units and short audio."),
    ] = None,
    only: Annotated[
        str | None, _clips("LABELS", "The words or other labels to use, with commas between.")
    ] = None,
    speakers: Annotated[
        str | None,
        _clips("NAMES", "Whose speech to use, or all. By default, those whom a checkpoint never heard."),
    ] = None,
    repeat_speakers: Annotated[
        bool, _clips("", "Let one speaker give several clips of a manifold.", "--repeat-speakers")
    ] = False,
    layers: Annotated[
        list[str] | None, _network("LAYERS", "Names, patterns or numbers, such as 0,4-8. By default all.")
    ] = None,
    reduce: Annotated[
        str | None,
        _network(
            "HOW",
            "center, mean, flatten or steps; or by set, as in word=steps,speaker=mean. By default center, "
            "mean for speakers and columns, and flatten for classifiers.",
        ),
    ] = None,
    step_ms: Annotated[float, _network("MS", "The spacing of --reduce steps; 0 for every frame.")] = 100,
    epochs: Annotated[str | None, _network("EPOCHS", "Of a run, such as 0,last. By default all.")] = None,
    untrained: Annotated[bool, _network("", "Add random weights as epoch 0.", "--untrained")] = False,
    **options: Any,
) -> "Results":
    """Measure how a speech network's layers untangle words, speakers, phonemes or any label."""
    return manicap.experiments.measure_speech(
        model,
        corpus,
        by=",".join(by or ["word"]),
        alignments=alignments,
        speakers=speakers,
        n_manifolds=n_manifolds,
        n_points=n_points,
        window=window,
        only=only,
        repeat_speakers=repeat_speakers,
        layers=",".join(layers) if layers else None,
        reduce=reduce,
        step_ms=step_ms,
        epochs=epochs,
        untrained=untrained,
        **options,
    )
