"""`analyze`: every measure on every cell, as one table."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from manicap.data.arrays import Seed
from manicap.data.cells import Cell, as_cells
from manicap.data.devices import check_device
from manicap.data.keys import key_names
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError
from manicap.files import read
from manicap.parallel import thread_count
from manicap.study import saving
from manicap.study.assembly import assemble, check_key_names
from manicap.study.executors import Executor
from manicap.study.folder import FINISHED_CELLS, claimed
from manicap.study.ledger import Books
from manicap.study.matching import matched
from manicap.study.notices import tell
from manicap.study.plan import Plan
from manicap.study.results import Results
from manicap.study.samples import is_redrawn
from manicap.study.scheduler import run_cells
from manicap.study.versions import current_versions

Data: TypeAlias = Manifolds | Mapping[Any, Any] | str | Path

logger = logging.getLogger("manicap")


def analyze(
    data: Data | Callable[[], Data],
    *,
    measures: str | Iterable[str] | None = None,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    source: str | None = None,
    rng: Seed = 0,
    device: Any = "auto",
    scheduler: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Results:
    """Measure each layer, or each cell of labelling, layer, time step, epoch and any keys of your own.

    A cell that cannot be measured gets a message in the `error` column, and the others go on.

    Parameters
    ----------
    data : Manifolds, dict of Manifolds, Cells, path or callable
        One set of manifolds, a dict of them by layer, what `extract` or `read` returns, or whatever `read`
        takes. Or a function that returns one of these, which is called once the options have been checked.
    measures : str or sequence of str, optional
        Their names, or "all". By default "capacity", "geometry", "meanfield" and "total_dimension".
    out : path, optional
        A folder for the results. Each measurement is saved as it finishes, and is not made again for the
        same data and options. Other results found there move to its subfolder earlier/.
    settings : dict, optional
        Further entries for `Results.settings`, such as the model's name.
    source : str, optional
        Text that changes whenever the data does, such as a digest of weights and inputs. If `out` holds
        complete results with this source and these options, `data` is not even called.
    rng : int or Generator, default 0
    device : str, default "auto"
        "cpu", "cuda" or one such as "cuda:1". "auto" takes a GPU where that is faster.
    scheduler : str, Client or cluster, optional
        A Dask scheduler, whose workers then measure the cells.
    n_jobs : int, optional
        The number of threads; by default every core, or on a worker one. It changes no number.
    **options
        Those below, and the measures' own, such as `n_draws`, `splits`, `margin` and `center_rank`.

    Other Parameters
    ----------------
    control : bool, default True
        Also measure each cell with its labels shuffled.
    n_manifolds, n_points, n_features : int, optional
        Measure a random sample of this many manifolds, points of each, and features.
    repeats : int, optional
        Average over this many such samples.
    match : bool, default False
        Give every cell the same number of features and the same balanced sizes, small enough for those
        features to separate, with enough repeats to use the data. Sizes that you give are kept.
    normalize : {"zscore", "sqrt"}, optional
        For each feature of each cell.
    sampled : str or sequence of str, optional
        Which of "points" and "features" another experiment would draw anew, and so what intervals cover.
        By default both, except for the layers of a model, whose features are all there are.
    n_permutations : int, default 0
        Test capacity against this many permutations of the labels.

    Returns
    -------
    Results

    Examples
    --------
    >>> results = mc.analyze({"noise": mc.synthetic.gaussian(10, 5, 60)}, measures="capacity")
    >>> results.to_pandas()[["layer", "control", "lower_bound"]]
       layer   control  lower_bound
    0  noise      none          0.4
    1  noise  shuffled          0.4
    """
    plan = Plan.checked(measures, options | {"rng": rng})
    thread_count(n_jobs)
    cells = None if callable(data) else _as_cells(data)
    _check_repeats(plan, cells)
    settings = {**(settings or {}), **({"source": source} if source else {})}
    request = _request(plan, settings) if source else None
    with ExitStack() as held:
        executor_for = held.enter_context(_executors(scheduler, device, n_jobs))
        folder = None if out is None else held.enter_context(_resumable(out))
        results = _complete_results(folder, request) if folder and request else None
        if results is None:
            cells = _as_cells(data()) if callable(data) else cells or ()
            check_key_names(key_names(cell.key for cell in cells), plan)
            plan = matched(cells, plan, n_jobs) if plan.match else plan
            outcomes = run_cells(cells, Books(plan, folder, set()), executor_for(cells, plan))
            tell(outcomes, plan)
            of_cells = {name: value for cell in cells for name, value in cell.settings.items()}
            results = assemble(outcomes, plan, of_cells | settings, request)
        if folder:
            saving.write(results, folder)
            logger.info("Wrote results.csv and report.html in %s.", folder)
    return results


def _as_cells(data: Data) -> Sequence[Cell]:
    is_file = isinstance(data, str | Path) or type(data).__module__.startswith("xarray.")
    if not (cells := as_cells(read(data) if is_file else data).cells):  # type: ignore[arg-type]
        raise InputError("There is nothing to measure: the data holds no layers.")
    return cells


def _check_repeats(plan: Plan, cells: Sequence[Cell] | None) -> None:
    if plan.n_repeats > 1 and not (plan.subsamples or plan.match or (cells and is_redrawn(cells[0].load()))):
        raise InputError(
            f"repeats={plan.repeats} measures that many samples, but their size is not given. "
            "Set n_points, n_manifolds or n_features (--n-points and so on), or match."
        )


@contextmanager
def _executors(
    scheduler: Any, device: Any, n_jobs: int | None
) -> Iterator[Callable[[Sequence[Cell], Plan], Executor]]:
    """Check the device or the cluster now, and yield what makes the executor once the cells are known."""
    if scheduler is None:
        yield partial(Executor.chosen, n_jobs=n_jobs, device=check_device(device))
        return
    from manicap.study import cluster

    with cluster.connected(scheduler, str(device)) as client:
        yield lambda _, plan: cluster.ClusterExecutor(plan, n_jobs, str(device), client)


@contextmanager
def _resumable(out: str | Path) -> Iterator[Path]:
    """Claim the folder. If Ctrl-C or the disk ends the study, say that its work is not lost."""
    with claimed(out) as folder:
        try:
            yield folder
        except (KeyboardInterrupt, OSError) as error:
            if any(folder.glob(f"{FINISHED_CELLS}/*.json")):
                kept = f"What was finished is kept in {folder}: run the same again to resume."
                if isinstance(error, OSError):
                    error.add_note(kept)
                else:
                    logger.warning("Stopped. %s", kept)
            raise


def _request(plan: Plan, settings: Mapping[str, Any]) -> str:
    """A digest of everything that decides the results, given that `settings` name their source."""
    versions = {measure.name: measure.version for measure in plan.measures} | current_versions()
    asked = [saving.plain_settings(part) for part in (settings, plan.settings(), versions)]
    return hashlib.sha256(json.dumps([*asked, plan.repeats], sort_keys=True).encode()).hexdigest()[:32]


def _complete_results(folder: Path, request: str) -> Results | None:
    try:
        saved = Results.load(folder)
    except InputError:
        return None
    if saved.request != request or saved.to_pandas()["error"].notna().any():
        return None
    logger.info("%s already holds these results.", folder)
    return saved
