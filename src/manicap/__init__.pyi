from .data.manifolds import Manifolds as Manifolds
from .errors import ConvergenceError as ConvergenceError
from .errors import InputError as InputError
from .errors import ManicapError as ManicapError

__version__: str
