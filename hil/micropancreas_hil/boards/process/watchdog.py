"""The watchdog of a board that is a process, for hangs that the process cannot notice itself."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event, Thread

_LOOK_EVERY_S = 0.1


@dataclass
class _Wait:
    looks_left: float
    bite: Callable[[], None]


class Watchdog:
    """It counts its looks and reads no clock, so a pause of the whole computer is no hang."""

    def __init__(self) -> None:
        self._wait: _Wait | None = None
        self._closed = Event()
        Thread(target=self._watch, daemon=True).start()

    def guard(
        self, read: Callable[[], bytes], patience_s: float, bite: Callable[[], None]
    ) -> bytes:
        """Call `read`. If it takes too long, another thread calls `bite`, which must end it."""
        self._wait = _Wait(patience_s / _LOOK_EVERY_S, bite)
        try:
            return read()
        finally:
            self._wait = None

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(_LOOK_EVERY_S):
            self._look(self._wait)

    @staticmethod
    def _look(wait: _Wait | None) -> None:
        if wait:
            wait.looks_left -= 1
            if wait.looks_left < 0:
                wait.bite()
