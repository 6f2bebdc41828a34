from .audio import read_audio as read_audio
from .corpus import Corpus as Corpus
from .corpus import Span as Span
from .corpus import Utterance as Utterance
from .generate import generate_corpus as generate_corpus
from .loading import load_corpus as load_corpus
