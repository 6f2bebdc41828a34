"""The outcome of a study: its tables and settings, and what can be asked of them."""

import importlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd

from manicap.data.keys import STANDARD_KEYS, key_names
from manicap.errors import InputError, check_choice
from manicap.measures.declaration import Description, Value
from manicap.measures.registry import registered
from manicap.study import claims, comparisons, joining, saving
from manicap.study.comparisons import Comparable
from manicap.study.folder import claimed
from manicap.study.grouping import OBSERVATIONS, numbered
from manicap.study.methods import methods
from manicap.study.summary import summarize
from manicap.study.tables import REMARKS, SHAPE, Rows, to_csv, to_frame, to_json
from manicap.study.versions import current_versions

Over = str | Sequence[str] | None


class Results:
    """What `analyze` measured, with all that is needed to test it and to report it.

    `analyze`, `Results.load` and `Results.concat` make these.

    Attributes
    ----------
    key_names : list of str
        The columns that tell cells apart: the four standard ones, and any that `with_keys` added.
    tables : dict of DataFrame
        The measures' further tables. Each is an attribute too, as in `results.per_manifold`.
    measures : list of Description
        What each measure says of itself: its values, version, method and references.
    settings : dict
        The options of the study, and what its caller added.
    versions : dict
        Of manicap, Python and the numerical libraries.
    devices : list of str
        Where the measures ran.
    arrays : dict of ndarray
        For each row of the table, the replicates behind its intervals and tests.

    Examples
    --------
    >>> tight = mc.synthetic.balls(10, 8, 100, radius=0.5, dimension=5)
    >>> loose = mc.synthetic.gaussian(10, 8, 100)
    >>> results = mc.analyze({"early": loose, "late": tight}, measures="capacity")
    >>> results.differences()[["key", "first", "second", "value"]]
         key  first second     value
    0  layer  early   late  capacity
    """

    def __init__(
        self,
        table: Rows,
        *,
        keys: Sequence[str] | None = None,
        tables: Mapping[str, Rows] | None = None,
        arrays: Mapping[str, np.ndarray] | None = None,
        measures: Sequence[Description] | None = None,
        settings: Mapping[str, Any] | None = None,
        versions: Mapping[str, Any] | None = None,
        devices: Sequence[str] = (),
        request: str | None = None,
    ) -> None:
        given = table if isinstance(table, pd.DataFrame) else pd.DataFrame(list(table), dtype=object)
        self.key_names = key_names([_leading_keys(list(given)) if keys is None else keys])
        self.measures = list(_described(list(given)) if measures is None else measures)
        counts = [value.column for measure in self.measures for value in measure.values if value.whole]
        first = [*self.key_names, "control"]
        self._table = to_frame(
            given.assign(**{n: None for n in REMARKS if n not in given}), [*first, *SHAPE], counts
        )
        self.tables = {name: to_frame(rows, first) for name, rows in (tables or {}).items()}
        if odd := [name for name in self.tables if not name.isidentifier() or name == "results"]:
            raise InputError(f"A table cannot be called {odd[0]!r}, since it is saved under its name.")
        self.arrays = dict(arrays or {})
        self.settings = saving.plain_settings(settings or {})
        self.versions = dict(versions or current_versions())
        self.devices = list(devices)
        self.request = request  # a digest of the source and options, by which `analyze` knows its own work

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name in vars(self).get("tables", {}):
            return self.tables[name]
        # The table of a measure that did not run is there, without rows.
        declared = (
            []
            if name.startswith("_")
            else [t for m in registered().values() for t in m.tables if t.name == name]
        )
        if not declared:
            raise AttributeError(f"Results have no attribute {name!r}.")
        own = [each for t in declared for each in (*["repeat"] * t.each_repeat, *t.index, *t.columns)]
        return to_frame([], [*self.key_names, "control", *own])

    @cached_property
    def values(self) -> dict[str, Value]:
        """By column, what each measured value says of itself."""
        return {v.column: v for measure in self.measures for v in measure.values if v.column in self._table}

    @cached_property
    def scores(self) -> list[Value]:
        """The values that say how well manifolds are told apart, or else the estimates of that."""
        by_role = ([v for v in self.values.values() if v.role == role] for role in ("score", "estimate"))
        return next(filter(None, by_role), [])

    @cached_property
    def headline(self) -> Value | None:
        """The value that leads the report: the first score that at least half as many cells have as any."""
        true = self._table[self._table["control"] != "shuffled"]
        candidates = self.scores or [value for value in self.values.values() if value.may_have_interval]
        return comparisons.first_common({value: true[value.column].count() for value in candidates})

    @cached_property
    def observations(self) -> list[str]:
        """Those of the keys `subject`, `session` and `seed` that have several values for some one cell."""
        present = [name for name in OBSERVATIONS if name in self.key_names]
        cells = numbered(self._table, [name for name in self.key_names if name not in present])
        return [name for name in present if (self._table[name].groupby(cells).nunique() > 1).any()]

    @property
    def step_unit(self) -> str | None:
        """The unit of the key `step`, if it is known."""
        return unit if isinstance(unit := self.settings.get("step_unit"), str) else None

    def to_pandas(self) -> pd.DataFrame:
        """The table: a row for each cell, and one for its control."""
        return self._table.copy()

    def to_csv(self) -> str:
        """The table as results.csv holds it."""
        return to_csv(self._table)

    def to_json(self) -> str:
        """The table as a list of rows, with null for what is missing."""
        return to_json(self._table)

    def averaged(self, over: Over = None) -> pd.DataFrame:
        """The table with the mean over observations in place of each, and that mean's 95% interval.

        Parameters
        ----------
        over : str or sequence of str, optional
            The key whose values are the observations, and any to average within each. By default
            `observations`. With none, or with `over=()`, this is the table itself.

        Returns
        -------
        DataFrame
            With `n_observations`. A mean of one observation has no interval.
        """
        cells = self._comparable(over)
        return comparisons.averaged_table(cells) if cells.over else self.to_pandas()

    def compare(
        self, key: str, first: Any, second: Any, *, value: str = "capacity", over: Over = None
    ) -> pd.DataFrame:
        """Test whether a value differs between two values of a key, for each combination of the other keys.

        Cells on the same points are compared as a pair. Cells whose manifolds differ in size are refused.

        Parameters
        ----------
        key : str
            Such as "layer", "epoch", a key of your own, or "control".
        first, second
            Two of its values.
        value : str, default "capacity"
            The column to compare.
        over : str, optional
            A key such as "session", each of whose values is then one observation. Without it nothing is
            averaged, and each session has its own row.

        Returns
        -------
        DataFrame
            The other keys; `ratio`, the second over the first, with its 95% interval from `low` to `high`;
            `p`; and `p_adjusted`, for all these rows by Holm's method.

        Examples
        --------
        >>> layers = {str(r): mc.synthetic.balls(10, 8, 100, radius=r, dimension=5) for r in (2, 0.5)}
        >>> found = mc.analyze(layers, measures="capacity").compare("layer", "2", "0.5")
        >>> bool(found.low[0] > 1)
        True
        """
        return comparisons.compare(self, key, first, second, value, self._keys_named(over or ()))

    def differences(self, *, value: str | None = None, over: Over = None) -> pd.DataFrame:
        """Every difference between cells that the report may claim. It can be empty.

        Cells of one size that differ in one key are compared in the headline, and so are the best cells of
        two models. Holm's method holds the chance of any false row among those at 5%. The other values are
        compared only between cells whose headline differs, as a second family with its own 5%.

        Parameters
        ----------
        value : str, optional
            The column to lead with, in place of `headline`.
        over : str, optional
            As for `averaged`.

        Returns
        -------
        DataFrame
            `key` and its two values `first` and `second`; the keys that both cells share; `value`, which is
            `first_value` and `second_value` in them; the columns of `compare`; and `first_row` and
            `second_row`, their places in `averaged(over)`.
        """
        if value is None and over is None:
            return self._claimed.copy()
        leading = comparisons.named_value(self, value) if value else self.headline
        return claims.differences(self._comparable(over), leading)

    def above_control(self, *, value: str | None = None, over: Over = None) -> pd.DataFrame:
        """Whether each cell's true labels are easier to tell apart than meaningless ones.

        The test is by permutations where the study made them, and otherwise against the shuffled control.

        Parameters
        ----------
        value : str, optional
            By default, the first score that most cells have for their control too.
        over : str, optional
            As for `averaged`, whose rows give the index.

        Returns
        -------
        DataFrame
            The keys, `value`, `test`, the columns of `compare` for the cell over its control, and `above`.
        """
        chosen = comparisons.named_value(self, value) if value else None
        return claims.above_control(self._comparable(over), chosen)

    def methods(self) -> str:
        """A paragraph for a paper's methods and, after an empty line, its references, one to a line."""
        return methods(self)

    @classmethod
    def concat(cls, parts: Mapping[Any, "Results"] | Iterable["Results"], *, key: str = "run") -> "Results":
        """Several results as one, so that their cells can be compared and drawn together.

        Parameters
        ----------
        parts : dict or list of Results
            A dict's names become the values of `key`. The cells of a list must already differ in their keys.
        key : str, default "run"

        Examples
        --------
        >>> runs = {seed: mc.analyze(mc.synthetic.gaussian(5, 4, 30, rng=seed)) for seed in (1, 2)}
        >>> mc.Results.concat(runs, key="seed").observations
        ['seed']
        """
        return joining.concat(cls, parts, key)

    def select(self, rows: Any) -> "Results":
        """The results for some rows of the table, given as True or False for each.

        Examples
        --------
        >>> results = mc.analyze(mc.synthetic.gaussian(5, 4, 30), measures="capacity")
        >>> len(results.select(results.to_pandas().control == "none").to_pandas())
        1
        """
        return joining.select(self, rows)

    def summary(self, *, width: int = 100) -> str:
        """The main columns as text, at most `width` characters wide unless the names are too long."""
        return summarize(self, width)

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """A matplotlib figure. See `manicap.report.plot`."""
        return _report().plot(self, kind, **options)

    def report(self, path: str | Path) -> Path:
        """Write the report: one HTML file that works offline."""
        return _report().write_report(self, path)

    def save(self, folder: str | Path) -> None:
        """Write the tables and the report. Other results in `folder` move to its subfolder earlier/."""
        with claimed(folder) as path:
            saving.write(self, path)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The results saved in `folder`, exactly as they were."""
        return saving.load(folder, cls)

    @cached_property
    def _claimed(self) -> pd.DataFrame:
        """Worked out once, since the page, the figures and the terminal all ask for it."""
        return claims.differences(self._comparable(None), self.headline)

    def _comparable(self, over: Over) -> Comparable:
        return Comparable(self, self.observations if over is None else self._keys_named(over))

    def _keys_named(self, over: str | Sequence[str]) -> list[str]:
        used = [name for name in self.key_names if self._table[name].notna().any()]
        names = [over] if isinstance(over, str) else over
        return [check_choice("key to average over", name, used or ["a key"]) for name in names]

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return _report().summary_html(self)


def _leading_keys(columns: list[str]) -> list[str]:
    """The keys of a table as `to_pandas` gives it, where they are all that precedes `control`."""
    is_ours = tuple(columns[: len(STANDARD_KEYS)]) == STANDARD_KEYS and "control" in columns
    return columns[: columns.index("control")] if is_ours else []


def _described(columns: list[str]) -> Iterable[Description]:
    """For a table that came without descriptions. Its methods are unknown, but its columns are not."""
    for measure in registered().values():
        if values := tuple(value for value in measure.values if value.column in columns):
            yield Description(measure.name, 0, values)


def _report() -> ModuleType:
    # The one import from a layer above. It is late, so a study alone loads no plotting library.
    return importlib.import_module("manicap.report")
