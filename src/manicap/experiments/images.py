"""`measure_images`: how a vision model's layers untangle the classes of a folder of images."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from manicap.disk import Stamp
from manicap.errors import InputError, check_choice, needs_extra
from manicap.parallel import split, thread_map
from manicap.study.results import Results
from manicap.wording import abridged, counted

with needs_extra("models"):
    import transformers
    from PIL import Image, ImageOps

    from manicap.capture import hub
    from manicap.experiments.by_name import Experiment, described

_POINT_IS = {
    "flatten": "a layer's whole output",
    "mean": "a layer's mean over the image",
    "first": "a layer's first token",
}
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_DECODED_AT_ONCE = 32


def measure_images(
    model: str | Path,
    folder: str | Path,
    *,
    reduce: str = "flatten",
    layers: str | Iterable[int | str] | None = None,
    untrained: bool = False,
    dtype: str = "float32",
    batch_size: int | None = None,
    **options: Any,
) -> Results:
    """Sample images from a folder for each class, run a vision model on them, and measure each layer.

    This is `manicap images`. The images are prepared as the model's own preprocessor says.

    Parameters
    ----------
    model : str or Path
        A Hugging Face name, such as "microsoft/resnet-50" or "timm/resnet18.a1_in1k", or a folder that
        `save_pretrained` wrote the model and its preprocessor to.
    folder : str or Path
        It holds a folder of images for each class.
    reduce : {"flatten", "mean", "first"}
        A point is a layer's whole output, its mean over the image, or a transformer's class token.
    layers : str or sequence, optional
        Numbers of hidden states, such as "0,4-8"; or module paths and patterns. By default the pixels and
        all hidden states.
    untrained : bool, default False
        Add the model with random weights, as epoch 0.
    dtype : {"float32", "bfloat16", "float16"}
    batch_size : int, optional
    **options
        Those of `analyze`. `n_manifolds` (at most 50) and `n_points` (20) set the size of the sample.

    Returns
    -------
    Results

    Examples
    --------
    A tiny ResNet stands in here for a name such as "microsoft/resnet-50", and noise for photographs.

    >>> config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    >>> transformers.ResNetModel(config).save_pretrained("resnet")
    >>> _ = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 16}).save_pretrained("resnet")
    >>> for number in range(6):
    ...     Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
    ...     Image.effect_noise((16, 16), 40).save(f"photos/{number % 2}/{number}.png")
    >>> results = mc.experiments.measure_images("resnet", "photos", n_points=3, measures="capacity")
    >>> results.to_pandas().layer.unique().tolist()
    ['input', 'embedder', 'encoder.stages.0']
    """
    root, name = Path(folder).expanduser(), str(model)
    check_choice("way to reduce", reduce, _POINT_IS)
    experiment = Experiment(name, layers=layers, untrained=untrained, batch_size=batch_size, options=options)
    sample = experiment.sample()
    for label, path in _labelled_files(root):
        sample.offer(label, path)
    labels, paths = map(list, zip(*sample.chosen("classes"), strict=True))
    size = described("class", labels)
    for path in paths:  # a file that is no image is found now, rather than late in the run
        _read(path, header_only=True)

    config = hub.load_config(name)
    if "image" not in getattr(
        transformers.MODEL_MAPPING.get(type(config), None), "input_modalities", "image"
    ):
        raise InputError(f"{name} is a model of type {config.model_type!r}, which sees no images.")
    if config.model_type == "vit_mae":
        raise InputError(f"{name} hides and shuffles patches at random. Pass it to manicap.extract instead.")
    with hub.loading(name):
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    network = hub.load_model(name, config, dtype)
    method = f"Each point was the activation of {name} for an image: {_POINT_IS[reduce]}."
    return experiment.measure(
        network.get_encoder("image") if hasattr(config, "vision_config") else network,
        partial(_prepared, paths, processor, options.get("n_jobs")),
        {"class": labels},
        what=counted(len(paths), "image"),
        source=([Stamp.of(path) for path in paths], processor.to_json_string()),
        settings={"corpus": str(root), "class set": f"{size}, {reduce}", "data_method": method},
        reduce=reduce,
    )


def _labelled_files(root: Path) -> Iterator[tuple[str, Path]]:
    """Every image, with the name of the folder directly under `root` that holds it."""
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. Name one that holds a folder of images for each class.")
    classes = sorted(path for path in root.iterdir() if path.is_dir() and not _is_hidden(path.name))
    names = [path.name for path in classes]
    if names and len(_SPLITS.intersection(map(str.lower, names))) >= min(2, len(names)):  # one may be a train
        raise InputError(f"{root} holds {abridged(names)}, which are no classes. Name one of them.")
    if len(classes) < 2:
        raise InputError(f"{root} needs a folder of images for each class, but it has {len(classes)}.")
    for folder in classes:
        for path in sorted(folder.rglob("*")):
            if path.suffix.lower() in _SUFFIXES and not any(map(_is_hidden, path.relative_to(root).parts)):
                yield folder.name, path


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _prepared(paths: list[Path], processor: Any, n_jobs: int | None) -> Iterator[Any]:
    """Each image as the model takes it. Few are in memory at a time."""
    for part in split(len(paths), _DECODED_AT_ONCE):
        yield from thread_map(lambda path: processor(_read(path), return_tensors="pt"), paths[part], n_jobs)


def _read(path: Path, *, header_only: bool = False) -> Any:
    """An image in 8-bit colour, the way up that a viewer shows it."""
    try:
        with Image.open(path, formats=_FORMATS) as file:
            if file.mode in ("I", "F"):
                raise ValueError("its 32-bit values have no known range; save it with 8 or 16 bits")
            if header_only:
                return None
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I;16"):  # Pillow would clip these to 255
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGBA" if image.has_transparency_data else "RGB").convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {path} ({error}). Mend or remove it.") from error
