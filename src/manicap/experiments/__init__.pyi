from .images import measure_images as measure_images
from .miniature import demo as demo
from .reproduction import reproduce as reproduce
from .speech import measure_speech as measure_speech
from .text import measure_text as measure_text
