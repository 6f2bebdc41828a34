from .speech import measure_speech as measure_speech
