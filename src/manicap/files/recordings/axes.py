"""Which axis of each recording holds its points, and which its time."""

from collections.abc import Callable
from dataclasses import replace

from manicap.errors import InputError
from manicap.files.layers import Recording
from manicap.files.recordings.time import n_times, time_axis
from manicap.files.request import Request, folded
from manicap.files.variable import Variable

Layout = tuple[int, int | None]  # the axis of the points, and that of time


def oriented(
    recordings: list[Recording], times_of: Callable[[Variable], Variable | None], request: Request
) -> list[Recording]:
    """The recordings with their axes settled. `times_of` gives the vector of times nearest to a variable."""
    # A matrix is trials × time only where a file holds one unit, and the user speaks of time.
    spoken = bool(request.time or request.window or request.time_axis is not None)
    stacks = {each.variable.title for each in recordings if len(each.variable.shape) > 2}
    options: dict[Recording, list[Layout]] = {}
    for each in recordings:
        # So it is where the layer has three axes in other sessions.
        may_be_timed = (each.variable.title in stacks or (spoken and not stacks)) and not request.flatten
        options[each] = (
            _layouts(each, times_of(each.variable), request)
            if may_be_timed
            else [(at, None) for at in each.axes]
        )
    clear = {(len(each.variable.shape), *some) for each, some in options.items() if len(some) == 1}
    settled = []
    for recording, layouts in options.items():
        variable = recording.variable
        if len(layouts) > 1 and (variable.session or len(variable.shape) > 2):
            # An area may happen to have as many units as bins. It is then laid out as the others are.
            layouts = [each for each in layouts if (len(variable.shape), each) in clear] or layouts
        if len(layouts) > 1:
            raise _ambiguity(recording, layouts, request)
        ((points, time),) = layouts
        times = None if time is None else times_of(variable)
        if times and time not in _fitting(variable, times) and not request.time:
            times = None
        axis = None if time is None else time_axis(variable, time, times, request)
        settled.append(replace(recording, axes=(points,), time=axis))
    timed = {each.variable.title for each in settled if each.time}
    if lacking := [each.variable for each in settled if not each.time and each.variable.title in timed]:
        raise InputError(
            f"{lacking[0].subject} is {lacking[0].dimensions}, and lacks the time axis that other sessions "
            f"have. Add a vector of times that fits, or pass --ignore {lacking[0].session!r}."
        )
    if (spoken or request.stride or request.span) and settled and not timed:
        variable = settled[0].variable
        raise InputError(
            f"{variable.subject} is {variable.dimensions}, and no vector called {request.time or 'time'!r} "
            "fits an axis of it. Pass --time with the name of the vector of bin times, or the number of the "
            "time axis, counting from 0."
        )
    return settled


def _layouts(recording: Recording, times: Variable | None, request: Request) -> list[Layout]:
    variable = recording.variable
    n_axes, names = len(variable.shape), [folded(name) for name in variable.axes]
    axes: list[int] = []
    if variable.bins:
        axes = [n_axes - 1]
    elif request.time_axis is not None:
        axes = [axis for axis in range(n_axes) if request.time_axis in (axis, axis - n_axes)]
    elif times:
        axes = _fitting(variable, times)
        if n_times(times) == len(recording.labels) and not request.time:  # perhaps each trial's, so no edges
            axes = [axis for axis in axes if variable.shape[axis] == n_times(times)]
    elif folded(request.time) in names:
        axes = [names.index(folded(request.time))]
    timed: list[Layout] = [(points, time) for points in recording.axes for time in axes if time != points]
    return timed or [(points, None) for points in recording.axes]


def _fitting(variable: Variable, times: Variable) -> list[int]:
    """The axes that have a bin for each time, or one between each two."""
    if variable.axes and times.axes:
        return [axis for axis, name in enumerate(variable.axes) if (name,) == times.axes]
    size = n_times(times)
    return [axis for axis, length in enumerate(variable.shape) if length > 1 and size - length in (0, 1)]


def _ambiguity(recording: Recording, layouts: list[Layout], request: Request) -> InputError:
    start = f"{recording.variable.subject} is {recording.variable.dimensions}"
    points, times = (" or ".join(map(str, dict.fromkeys(axes))) for axes in zip(*layouts, strict=True))
    if " or " in points:
        return InputError(
            f"{start} and there are {len(recording.labels)} labels, so the points could lie along axis "
            f"{points}. Say which with --point-axis; 0 means a row for each point."
        )
    example = ",".join(filter(None, [request.time, str(layouts[-1][1])]))
    return InputError(f"{start}, so time could run along axis {times}. Say which, as in --time {example}.")
