"""What `manicap text` and `manicap images` share: a Hugging Face model by name, and a sample for it."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from manicap.capture import hub
from manicap.capture.extract import extract
from manicap.capture.layers import INPUT
from manicap.capture.sampling import Sample
from manicap.data.cells import Cell, Cells
from manicap.errors import InputError
from manicap.experiments.passes import Pass, as_seed, checked_plan, digest, given_stages, measure_model
from manicap.files.request import folded
from manicap.study.results import Results
from manicap.wording import abridged, counted

logger = logging.getLogger("manicap")

_USUAL_MANIFOLDS, _USUAL_POINTS = 50, 20
_POSITIONS = re.compile(r"(\d+)(?:-(\d+))?")


class Experiment:
    """The options of one run, checked before anything is loaded. `options` are those of `analyze`."""

    def __init__(
        self,
        name: str,
        *,
        layers: str | Iterable[int | str] | None,
        untrained: bool,
        batch_size: int | None,
        options: Mapping[str, Any],
    ) -> None:
        self.name, self._untrained, self._batch_size = name, untrained, batch_size
        self._layers = None if layers is None else [str(item) for item in comma_separated(layers)]
        self._options = {**options, "rng": as_seed(options.get("rng") or 0)}
        self._repeats = checked_plan(self._options).n_repeats
        # The sample is drawn before the model runs, so the study draws again only for repeats.
        self._n_manifolds = self._options.pop("n_manifolds", None) or _USUAL_MANIFOLDS
        self._n_points = options.get("n_points") or _USUAL_POINTS
        if self._repeats > 1:
            self._options["n_points"] = self._n_points

    def sample(self) -> Sample:
        """An empty sample of the size that was asked for."""
        return Sample(self._n_manifolds, self._n_points, self._options["rng"], repeats=self._repeats)

    def measure(
        self,
        model: Any,
        inputs: Callable[[], Iterable[Any]],
        labels: Any,
        *,
        what: str,
        source: object,
        settings: Mapping[str, Any],
        **how: Any,
    ) -> Results:
        """Run the model and measure it. `source` changes when the inputs do, and `how` is for `extract`."""
        by_position = bool(self._layers) and all(map(_POSITIONS.fullmatch, self._layers or ()))
        how |= {"layers": None if by_position else self._layers, "rng": self._options["rng"]}

        def run(network: Any, **options: Any) -> Cells:
            return extract(
                network, inputs(), labels, lengths=False, batch_size=self._batch_size, **how, **options
            )

        work = Pass(what, digest(source, labels, how), run)
        if self._layers and by_position:
            work = work._replace(arrange=partial(_at_positions, self._layers))
        seed = self._options["rng"]
        stages = given_stages(model, partial(hub.untrained, model, seed) if self._untrained else None, seed)
        settings = {
            "model": self.name,
            **settings,
            "layers": self._layers or "all",
            **(self._options.get("settings") or {}),
        }
        options: dict[str, Any] = self._options | {"settings": settings}
        return measure_model(stages, [work], **options)


def described(name: str, labels: Sequence[str]) -> str:
    """The size of a sample, which is logged too."""
    sizes = Counter(labels)
    text = f"{len(sizes)} manifolds × {counted(min(sizes.values()), 'point')}"
    logger.info(f"{name}: {text} ({abridged(sizes, 6)}).")
    spellings: dict[str, str] = {}
    for label in sizes:
        if (other := spellings.setdefault(folded(label), label)) != label:
            logger.warning(f"{other!r} and {label!r} are taken as different labels.")
    return text


def comma_separated(value: Any) -> list[Any]:
    """An option that is one item, several, or text with commas between them."""
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [
        part.strip() if isinstance(part, str) else part
        for item in items
        for part in (item.split(",") if isinstance(item, str) else [item])
        if part != ""
    ]


def _at_positions(positions: list[str], cells: Cells) -> list[Cell]:
    """The cells of the hidden states that have these numbers or ranges, counting from 0."""
    names = list(dict.fromkeys(cell.key.layer for cell in cells.cells if cell.key.layer != INPUT))
    chosen = []
    for position in positions:
        first, _, last = position.partition("-")
        if not int(first) <= int(last or first) < len(names):
            raise InputError(f"The model has no layer {position}. They are numbered 0 to {len(names) - 1}.")
        chosen += names[int(first) : int(last or first) + 1]
    return [cell for cell in cells.cells if cell.key.layer in chosen]
