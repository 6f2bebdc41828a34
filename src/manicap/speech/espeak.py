"""A script that speaks through the espeak-ng library: python espeak.py LIBRARY DATA.

espeak-ng keeps state from one sentence to the next, and repeats itself exactly only in a fresh process.
Requests arrive as JSON on standard input. Each is answered by a line of JSON and then 16-bit samples.
"""

import ctypes
import json
import sys
from typing import Any

# From espeak-ng's speak_lib.h.
_SYNCHRONOUS, _PHONEME_EVENTS, _IPA, _DONT_EXIT = 2, 0x1, 0x2, 0x8000
_WORD, _PHONEME = 1, 7
_RATE, _VOLUME, _PITCH = 1, 2, 3
_BY_CHARACTER, _UTF8 = 1, 1


class _Event(ctypes.Structure):
    _fields_ = (
        *(
            (name, ctypes.c_int)
            for name in ("type", "id", "text_position", "length", "milliseconds", "sample")
        ),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


def main(library_path: str, data_path: str) -> None:
    espeak = ctypes.CDLL(library_path)
    rate = espeak.espeak_Initialize(
        _SYNCHRONOUS, 2000, data_path.encode(), _PHONEME_EVENTS | _IPA | _DONT_EXIT
    )
    if rate <= 0:
        sys.exit(f"espeak-ng could not load its data from {data_path}")
    chunks: list[bytes] = []
    events: list[tuple[int, str | None, int]] = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(_Event))
    def receive(samples: int, n_samples: int, new_events: Any) -> int:
        if n_samples > 0:
            chunks.append(ctypes.string_at(samples, 2 * n_samples))
        for event in new_events:
            if event.type == 0:
                break
            if event.type in (_WORD, _PHONEME):
                phone = event.name.decode(errors="ignore") if event.type == _PHONEME else None
                events.append((event.sample, phone, event.text_position - 1))
        return 0

    espeak.espeak_SetSynthCallback(receive)
    espeak.espeak_ng_SetRandSeed(ctypes.c_long(1))
    voice = None
    for request in json.load(sys.stdin):
        if request["voice"] != voice:
            voice = request["voice"]
            if espeak.espeak_SetVoiceByName(voice.encode()):
                sys.exit(f"espeak-ng has no voice {voice}")
        for parameter, value in ((_RATE, request["rate"]), (_PITCH, request["pitch"]), (_VOLUME, 50)):
            espeak.espeak_SetParameter(parameter, value, 0)
        text = request["text"].encode()
        espeak.espeak_Synth(text, ctypes.c_size_t(len(text) + 1), 0, _BY_CHARACTER, 0, _UTF8, None, None)
        samples = b"".join(chunks)
        header = json.dumps({"rate": rate, "n_bytes": len(samples), "events": events})
        sys.stdout.buffer.write(header.encode() + b"\n" + samples)
        chunks.clear()
        events.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
