"""The watchdog of a board that is a process, for hangs that the process cannot notice itself."""

from collections.abc import Callable
from threading import Event, Thread
from typing import TypeVar

Result = TypeVar("Result")

_LOOK_EVERY_S = 0.1


class Watchdog:
    """It counts its looks and reads no clock, so a pause of the whole computer is no hang."""

    def __init__(self, bite: Callable[[], None]) -> None:
        self._bite = bite
        self._looks_left: list[float] = []
        self._closed = Event()
        Thread(target=self._watch, daemon=True).start()

    def guard(self, wait: Callable[[], Result], patience_s: float) -> Result:
        """Call `wait`, which a bite must end."""
        self._looks_left = [patience_s / _LOOK_EVERY_S]
        try:
            return wait()
        finally:
            self._looks_left = []

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(_LOOK_EVERY_S):
            # Each wait has a list of its own, so that this cannot count against the next.
            if left := self._looks_left:
                left[0] -= 1
                if left[0] < 0:
                    self._bite()
