from . import experiments as experiments
from . import mftma as mftma
from . import networks as networks
from . import speech as speech
from . import synthetic as synthetic
from . import training as training
from .capture.extract import extract as extract
from .data.cells import Cells as Cells
from .data.manifolds import Manifolds as Manifolds
from .errors import ConvergenceError as ConvergenceError
from .errors import InputError as InputError
from .errors import ManicapError as ManicapError
from .experiments.tracker import Tracker as Tracker
from .files import read as read
from .measures.ball import ball_capacity as ball_capacity
from .measures.collapse import collapse as collapse
from .measures.dimension import total_dimension as total_dimension
from .measures.empirical import empirical_capacity as empirical_capacity
from .measures.exact import capacity as capacity
from .measures.few_shot import few_shot as few_shot
from .measures.geometry import geometry as geometry
from .measures.meanfield import meanfield as meanfield
from .measures.pairwise import pairwise_capacity as pairwise_capacity
from .measures.probe import probe as probe
from .study.analyze import analyze as analyze
from .study.results import Results as Results

__version__: str
