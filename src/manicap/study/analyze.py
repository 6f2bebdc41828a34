"""`analyze`: every measure on every cell, as one table."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from manicap.data.arrays import Seed
from manicap.data.cells import as_cells
from manicap.data.devices import check_device
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError
from manicap.files import read
from manicap.files.formats.labelled_arrays import is_xarray
from manicap.parallel import thread_count
from manicap.study.folder import FINISHED_CELLS, claimed
from manicap.study.ledger import Outcome, Study
from manicap.study.plan import MEASURES, Plan
from manicap.study.repeats import WITH_ERRORS
from manicap.study.results import Results, current_versions, plain_settings, write
from manicap.study.running import run_cells
from manicap.study.tables import KEYS, SHAPE

Data: TypeAlias = Manifolds | Mapping[Any, Any] | str | Path

_MOST_ERRORS_TOLD = 5

logger = logging.getLogger("manicap")


def analyze(
    data: Data | Callable[[], Data],
    *,
    measures: str | Iterable[str] | None = None,
    control: bool = True,
    n_manifolds: int | None = None,
    n_points: int | None = None,
    repeats: int = 1,
    n_draws: int | None = None,
    margin: float = 0.0,
    center_rank: int | str = "auto",
    n_dichotomies: int = 101,
    rng: Seed = 0,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    source: str | None = None,
    device: Any = "auto",
    scheduler: Any = None,
    n_jobs: int | None = None,
) -> Results:
    """Measure each layer, or each cell of labelling, layer, time step and epoch.

    A cell that cannot be measured gets a message in the `error` column, and the others go on.

    Args:
        data: one Manifolds, a dict of them by layer, what `extract` returns, or whatever `read` takes.
            Or a function that returns one of these, which is called once the options have been checked.
        measures: any of "capacity", "meanfield", "total_dimension" (the default three),
            "empirical_capacity" and "probe", or "all".
        control: also measure each cell with its labels shuffled.
        n_manifolds, n_points: measure a random sample of this many manifolds, and points of each.
        repeats: average over this many such samples, which gives standard errors that cover the sampling.
        n_draws, margin, center_rank, n_dichotomies, rng: passed to the measures that take them.
        out: a folder for the results. Each measurement is saved as it finishes and is not made again
            for the same data and options. Other results found there move to its subfolder earlier/.
        settings: further entries for `Results.settings`, such as the model's name.
        source: text that changes whenever the data does, such as a digest of weights and inputs. If `out`
            holds complete results with this source and these settings, `data` is not even called.
        device: "cpu", "cuda" or one such as "cuda:1". "auto" takes a GPU where that is faster.
        scheduler: a Dask scheduler's address, a Client or a cluster, whose workers then measure the cells.
        n_jobs: the number of threads; by default every core, or on a worker one. It changes no number.
    """
    plan = Plan.checked(
        measures=measures,
        control=control,
        n_manifolds=n_manifolds,
        n_points=n_points,
        repeats=repeats,
        n_draws=n_draws,
        margin=margin,
        center_rank=center_rank,
        n_dichotomies=n_dichotomies,
        rng=rng,
    )
    thread_count(n_jobs)
    settings = plain_settings({**(settings or {}), **asdict(plan), **({"source": source} if source else {})})
    with ExitStack() as held:
        if scheduler is None:
            run = partial(run_cells, device=check_device(device))
        else:
            from manicap.study import cluster

            client = held.enter_context(cluster.connected(scheduler, str(device)))
            run = partial(cluster.run_cells, device=str(device), client=client)
        folder = None if out is None else held.enter_context(_resumable(out))
        results = _complete_results(folder, settings) if folder and source else None
        study = Study(plan, folder, n_jobs, set())
        results = results or _study(data() if callable(data) else data, study, settings, run)
        if folder:
            write(results, folder)
            logger.info("Wrote results.csv and report.html in %s.", folder)
    return results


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


def _complete_results(folder: Path, settings: dict[str, Any]) -> Results | None:
    try:
        saved = Results.load(folder)
    except InputError:
        return None
    if (saved.settings, saved.versions) != (settings, current_versions()) or saved.to_pandas().error.any():
        return None
    logger.info("%s already holds these results.", folder)
    return saved


def _study(data: Data, study: Study, settings: dict[str, Any], run: Callable[..., list[Outcome]]) -> Results:
    cells = as_cells(read(data) if isinstance(data, str | Path) or is_xarray(data) else data).cells
    if not cells:
        raise InputError("There is nothing to measure: the data holds no layers.")
    outcomes = run(cells, study)
    _tell(outcomes)
    return assemble(outcomes, study.plan, settings)


def assemble(outcomes: list[Outcome], plan: Plan, settings: dict[str, Any]) -> Results:
    """The cells' rows as one study's tables."""
    columns = _columns(plan)
    return Results(
        [{name: row.get(name) for name in columns} for outcome in outcomes for row in outcome.table],
        per_manifold=[row for outcome in outcomes for row in outcome.per_manifold],
        curves=[row for outcome in outcomes for row in outcome.curves],
        settings=settings,
    )


def _columns(plan: Plan) -> list[str]:
    """The same for any data, even if a measure failed throughout."""
    columns = [*KEYS, *SHAPE, *(["n_repeats"] if plan.repeats > 1 else []), "lower_bound"]
    for measure in plan.measures:
        for name in MEASURES[measure].columns:
            columns += [name, f"{name}_se"] if plan.repeats > 1 and name in WITH_ERRORS else [name]
    return list(dict.fromkeys([*columns, "error"]))


def _tell(outcomes: list[Outcome]) -> None:
    """Say each thing once, however many cells it is true of. Raise if nothing could be measured."""

    def which(some: list[Outcome]) -> str:
        return f"{some[0].key}" + (f" and {len(some) - 1:,} more" if len(some) > 1 else "")

    errors: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        if message := next((row["error"] for row in outcome.table if row["error"]), None):
            errors.setdefault(message, []).append(outcome)
    problems = [f"Could not measure {which(some)}: {message}" for message, some in errors.items()]
    if len(problems) > _MOST_ERRORS_TOLD:
        problems[_MOST_ERRORS_TOLD:] = [f"There are {len(problems) - _MOST_ERRORS_TOLD:,} other errors."]
    if not any(outcome.n_computed or outcome.n_reused for outcome in outcomes):
        raise InputError("\n".join(problems))

    if n_reused := sum(not outcome.n_computed for outcome in outcomes if outcome.n_reused):
        logger.info("%s of %s cells were already measured.", f"{n_reused:,}", f"{len(outcomes):,}")
    for message in [*dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices), *problems]:
        logger.warning("%s", message)
    for control, whose in {"none": "", "shuffled": "the shuffled control of "}.items():
        if some := [outcome for outcome in outcomes if control in outcome.inseparable]:
            logger.warning("Not separable: %s%s. %s", whose, which(some), some[0].inseparable[control])
            break
