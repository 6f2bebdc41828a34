"""The manifold sets of section 3 of the supplement to Stephenson et al. (2019)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    by: str
    n_points: int
    window: float
    labels: tuple[str, ...]


_WSJ_WORDS = """
whether likely large found declined common these number after through don't workers began street during
other agreement management trying office often members local without before continue money personal first
almost didn't enough results about their party would could people should military former january selling
reported times called holding small increased
"""
_LIBRISPEECH_WORDS = """
made have while still being upon said much into never good eyes what little which more away before back
always himself like from down such when under other should after another thought would time same first about
than think even only make great most might where both know life through
"""
_TIMIT_WORDS = """
carry dark every from greasy have into like more oily suit that their they this through wash water were will
with would your
"""
_TIMIT_PHONEMES = """
aa ao ax-h b d dx em er g hv iy kcl n ow pau q sh th ux y ae aw axr bcl dcl eh en ey gcl ih jh l ng oy pcl r
t uh v z ah ax ay ch dh el epi f hh ix k m nx p s tcl uw w zh
"""

PRESETS = {
    # The supplement gives no number of examples for WSJ, so it gets LibriSpeech's.
    "wsj-words": Preset("word", 20, 2.0, tuple(_WSJ_WORDS.split())),
    "librispeech-words": Preset("word", 20, 2.0, tuple(_LIBRISPEECH_WORDS.split())),
    "timit-words": Preset("word", 50, 1.0, tuple(_TIMIT_WORDS.split())),
    "timit-phonemes": Preset("phoneme", 50, 1.0, tuple(_TIMIT_PHONEMES.split())),
}
