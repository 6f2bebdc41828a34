"""How a measure describes itself. The table, the command, resuming and the report read these and no list."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from manicap.errors import check_count

if TYPE_CHECKING:
    from manicap.data.devices import Cost, Size


@dataclass(frozen=True)
class Option:
    """An option of `analyze`, and of every command that measures.

    Attributes
    ----------
    name : str
        The keyword. The command spells `n_draws` as `--n-draws`.
    default
        None is never passed on, which leaves a measure its own default.
    kind : type
        What the command reads: int, float, str or bool.
    help : str
    least : int, optional
        If given, the value must be a whole number of at least this.
    check : callable, optional
        Turns what a user gave, in Python or as the command's text, into a value that JSON can hold, or
        raises InputError.
    flag : str
        The command's spelling, if it does not follow from `name`.
    """

    name: str
    default: Any
    kind: type
    help: str
    least: int | None = None
    check: Callable[[Any], Any] | None = None
    flag: str = ""

    def checked(self, value: Any) -> Any:
        if value is None:
            return self.default
        if self.least is not None:
            return check_count(self.name, value, least=self.least)
        return self.check(value) if self.check else self.kind(value)


@dataclass(frozen=True)
class Value:
    """A number that a measure gives for each cell: a column of the table, and a panel of the report.

    It has an interval, and can be tested, if the result holds replicates for its `attribute`.

    Attributes
    ----------
    column, title : str
        Its name in the table, and for a reader.
    meaning : str
        A sentence that explains it to a reader.
    attribute : str
        Where the measure's result holds it. By default `column`.
    heading : str
        A short name for the terminal, of at most two words. By default `title`.
    role : {"score", "estimate", "description", "detail"}
        A "score" says how well the manifolds are told apart, and the first one that was measured leads the
        report. An "estimate" approximates a score, and leads only if none was asked for. A "description" is
        drawn and printed, and a "detail" stands in the table alone.
    explains : str
        The column whose changes this value accounts for, if any.
    unit : str
    floor : str
        The result's attribute that gives this value for points without structure, if any. It is a column too.
    error : str
        The result's attribute that gives the standard error of its random draws, if any.
    ceiling : float, optional
        The most that it can be, where an interval could pass that.
    whole : bool
        Whether it is a count. Repeats then give their median.
    """

    column: str
    title: str
    meaning: str = ""
    attribute: str = ""
    heading: str = ""
    role: Literal["score", "estimate", "description", "detail"] = "description"
    explains: str = ""
    unit: str = ""
    floor: str = ""
    error: str = ""
    ceiling: float | None = None
    whole: bool = False

    @property
    def may_have_interval(self) -> bool:
        return not self.whole and self.role != "detail"


@dataclass(frozen=True)
class Table:
    """Rows that a measure gives for each cell, which `Results` offers under this `name`.

    Measures that fill a table of the same name share its rows, by their `index`.

    Attributes
    ----------
    index, columns : tuple of str
        The names of what tells the rows of a cell apart, and of their numbers.
    rows : callable
        Takes the measure's result, and gives tuples of the index and then the columns.
    each_repeat : bool
        Whether every repeat keeps its own rows. Otherwise those of one index are averaged.
    unordered : bool
        Whether the parts of the index may come in any order, as the two labels of a pair do.
    of_control : bool
        Whether the shuffled control has rows too.
    """

    name: str
    index: tuple[str, ...]
    columns: tuple[str, ...]
    rows: Callable[[Any], Iterable[Sequence[Any]]]
    each_repeat: bool = False
    unordered: bool = False
    of_control: bool = True


@dataclass(frozen=True, kw_only=True)
class Measure:
    """A measure as a study runs it.

    Attributes
    ----------
    name : str
        As `measures=` and `--measures` spell it.
    version : int
        Raise it whenever the numbers change, so that no saved measurement is resumed.
    function : callable
        `function(stack, *, rng, n_jobs, **options)` gives a `Result` for each cell of a `Stack`.
    cost : callable
        Takes a cell's `Size`, and gives its `Cost`.
    rank : int
        Measures run, and their columns stand, in this order.
    default : bool
        Whether it runs unless others are named.
    uses_labels : bool
        If not, the shuffled control has the same values.
    reads_points : bool
        Whether it needs more than the points' inner products, even when the features are not sampled.
    null : callable, optional
        `null(stack, codes, *, rng, n_jobs, **options)` gives the first value (cells, labellings) under each
        row of `codes` (labellings, n_points), all to one precision. It serves permutation tests.
    method : str
        Sentences for a paper's methods, in the past tense. `{name}` stands for an option's value.
    references : tuple of str
        What `method` cites.
    """

    name: str
    version: int
    function: Callable[..., list[Any]]
    values: tuple[Value, ...]
    cost: Callable[["Size"], "Cost"]
    options: tuple[Option, ...] = ()
    tables: tuple[Table, ...] = ()
    rank: int = 100
    default: bool = False
    uses_labels: bool = True
    reads_points: bool = False
    null: Callable[..., Any] | None = None
    method: str = ""
    references: tuple[str, ...] = ()


@dataclass(frozen=True)
class Description:
    """What `Results` keeps of a measure, so that they can be read and reported where it is not installed."""

    name: str
    version: int
    values: tuple[Value, ...]
    method: str = ""
    references: tuple[str, ...] = ()


N_DRAWS = Option(
    "n_draws", None, int, "Random draws of each measure that makes them; more is finer.", least=2
)
