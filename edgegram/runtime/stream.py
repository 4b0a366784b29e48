"""Output bytes to text, in whole characters and up to a stop string."""

import codecs
from collections.abc import Callable, Sequence


class TextStream:
    def __init__(self, stops: Sequence[str], on_text: Callable[[str], object] | None) -> None:
        self._stops = [stop for stop in stops if stop]
        self._on_text = on_text
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._released: list[str] = []
        self._held = ""  # It may yet become a stop string.
        self.stopped = False

    def write(self, data: bytes) -> None:
        text = self._held + self._decoder.decode(data)
        found = [index for stop in self._stops if (index := text.find(stop)) >= 0]
        self.stopped = bool(found)
        end = min(found) if found else self._first_possible_stop(text)
        self._held = "" if found else text[end:]
        self._release(text[:end])

    def close(self) -> str:
        """All the text. A last character that was cut off is dropped."""
        self._release(self._held)
        return "".join(self._released)

    def _first_possible_stop(self, text: str) -> int:
        longest = max(map(len, self._stops), default=0)
        for start in range(max(0, len(text) - longest + 1), len(text)):
            if any(stop.startswith(text[start:]) for stop in self._stops):
                return start
        return len(text)

    def _release(self, text: str) -> None:
        if text:
            self._released.append(text)
            if self._on_text:
                self._on_text(text)
