"""What all measures' results share: they print as a small table."""

import dataclasses
import textwrap
from typing import Any


class Result:
    """Base of the frozen dataclasses that measures return. Declare them with `repr=False`."""

    def __repr__(self) -> str:
        this: Any = self
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(this) if field.repr}
        reason = fields.pop("reason", None)
        width = max(map(len, fields))
        lines = [type(self).__name__]
        for name, value in fields.items():
            digits = 2 if name == "standard_error" else 4
            number = isinstance(value, float)
            lines.append(f"  {name:<{width}}  {float(f'{value:.{digits}g}') if number else value}")
        if reason:
            lines.append(textwrap.fill(reason, 88, initial_indent="  ", subsequent_indent="  "))
        return "\n".join(lines)
