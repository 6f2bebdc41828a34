from .miniature import demo as demo
from .reproduction import reproduce as reproduce
from .speech import measure_speech as measure_speech
