"""What all measures' results share: they carry their replicates, and print as a small table."""

import dataclasses
import math
import textwrap
from collections.abc import Mapping
from typing import Any, ClassVar

from manicap.stats.replicates import Replicates


@dataclasses.dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result:
    """Base of the frozen dataclasses that measures return. Declare them with `repr=False`.

    A study also reads three attributes, where a result has them. `separable` is false if the features are too
    few for it. `reason` says why values are missing or incomplete. `left_out` is the share of what should be
    in its means, such as pairs of manifolds, that could not be measured.

    Attributes
    ----------
    replicates : mapping
        By attribute, the `Replicates` of each value that has an interval.
    """

    replicates: Mapping[str, Replicates] = dataclasses.field(default_factory=dict, repr=False, compare=False)
    ceilings: ClassVar[Mapping[str, float]] = {}

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the first value: where other samples of this size would put its mean."""
        return self.interval_of(next(iter(self._shown())))

    def interval_of(self, name: str) -> tuple[float, float]:
        """The 95% interval of any value, or NaN if it has none."""
        value = getattr(self, name)
        if name not in self.replicates:
            return math.nan, math.nan
        # In the precision that a study stores, so that its table has these very numbers.
        low, high = Replicates.unpack(self.replicates[name].pack()).interval(
            value, self.ceilings.get(name, math.inf)
        )
        return float(low), float(high)

    def _shown(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.repr}

    def __repr__(self) -> str:
        fields = self._shown()
        reason = fields.pop("reason", None)
        width = max(map(len, fields))
        lines = [type(self).__name__]
        for name, value in fields.items():
            low, high = self.interval_of(name)
            interval = "" if math.isnan(low) else f"  (95%: {_rounded(low, 3)} to {_rounded(high, 3)})"
            lines.append(
                f"  {name:<{width}}  {_rounded(value, 2 if name == 'standard_error' else 4)}{interval}"
            )
        if reason:
            lines.append(textwrap.fill(reason, 88, initial_indent="  ", subsequent_indent="  "))
        return "\n".join(lines)


def _rounded(value: Any, digits: int) -> Any:
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value
