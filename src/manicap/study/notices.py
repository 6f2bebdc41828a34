"""What a user hears when a study ends: each thing once, however many cells it is true of."""

import logging

from manicap.errors import InputError
from manicap.measures.declaration import Measure
from manicap.study.ledger import Outcome
from manicap.study.plan import Plan

_MOST_ERRORS_TOLD = 5

logger = logging.getLogger("manicap")


def tell(outcomes: list[Outcome], plan: Plan) -> None:
    """Log what was reused, left out or not measured. Raise if nothing at all could be measured."""
    errors: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        if message := next(filter(None, (each.row["error"] for each in outcome.by_control.values())), None):
            errors.setdefault(message, []).append(outcome)
    problems = [f"Could not measure {_which(some)}: {message}" for message, some in errors.items()]
    if len(problems) > _MOST_ERRORS_TOLD:
        problems[_MOST_ERRORS_TOLD:] = [f"There are {len(problems) - _MOST_ERRORS_TOLD:,} other errors."]
    if not any(outcome.n_computed or outcome.n_reused for outcome in outcomes):
        raise InputError("\n".join(problems))

    if n_reused := sum(not outcome.n_computed for outcome in outcomes if outcome.n_reused):
        logger.info("%s of %s cells were already measured.", f"{n_reused:,}", f"{len(outcomes):,}")
    for message in [*dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices), *problems]:
        logger.warning("%s", message)
    _tell_why_values_are_missing(outcomes, plan)


def _tell_why_values_are_missing(outcomes: list[Outcome], plan: Plan) -> None:
    """Too few features stop several measures at once, so the first one's reason speaks for all."""
    for control in plan.controls:
        for measure in plan.measures:
            if some := [each for each in outcomes if measure.name in each.by_control[control].reasons]:
                _tell_of_measure(measure, control, some, matched=plan.match)
                return


def _tell_of_measure(measure: Measure, control: str, some: list[Outcome], *, matched: bool) -> None:
    whose = "the shuffled control of " * (control != "none")
    lacking = [each for each in some if each.by_control[control].row.get(measure.values[0].column) is None]
    partial = [each for each in some if each not in lacking]
    texts = [f"Not separable: {whose}{_which(lacking)}."] if lacking else []
    texts += [f"Only partly separable: {whose}{_which(partial)}."] if partial else []
    advice = (lacking or partial)[0].by_control[control].reasons[measure.name]
    if matched:  # which is what the reason would advise
        advice = "Silent features or equal points do that even at matched sizes. "
        advice += "Fewer points (--n-points) may help."
    logger.warning("%s", " ".join([*texts, advice]))


def _which(some: list[Outcome]) -> str:
    return f"{some[0].key}" + (f" and {len(some) - 1:,} more" if len(some) > 1 else "")
