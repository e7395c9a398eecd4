"""Restarting a board, in each way that the bench has, and making sure that it did restart."""

import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

from micropancreas_fw.link import protocol

from .exchange import BoardError, SilentBoardError

_COMMAND_TIMEOUT_S = 60
# Firmware may go on serving for a moment, to let its reply leave.
_LOOKS, _LOOK_EVERY_S = 3, 0.25
# Counted by the board, which must then have forgotten them.
_DAMAGED_FRAMES = b":0000000000000001\n" * 8


class NoRestartError(BoardError):
    """A board should have restarted, and did not."""


class RestartableBoard(Protocol):
    """What is used of a `Board`."""

    name: str
    port: Any
    line: Any
    identity: Any

    def ask(self, kind: int, payload: Sequence[int] = ()) -> list[int]: ...

    def status(self) -> Any: ...

    def hang(self) -> None: ...

    def wait_for_start(self) -> None: ...


class Restarter:
    def __init__(self, board: RestartableBoard) -> None:
        self._board = board
        self.power_command: str | None = None
        """For the shell: switches a real board off, and on again."""
        self.reset_command: str | None = None
        """For the shell: pulses a real board's reset pin."""

    @property
    def has_power_switch(self) -> bool:
        return bool(self.power_command or self._board.port)

    def cycle_power(self) -> None:
        if self.power_command:
            _run(self.power_command)
        else:
            self._board.port.power_cycle()

    def reset(self) -> None:
        if command := self.reset_command:
            self.prove(lambda: _run(command), "its reset command")
        else:
            self.prove(self._leave, "a leave message")

    def hang(self) -> None:
        """Make the firmware hang, and wait for its watchdog."""
        try:
            cause = self.prove(
                self._board.hang, "a hang, so it has no working watchdog"
            ).reset_cause
        except NoRestartError:
            self.revive()
            raise
        if cause not in (None, "unknown", "watchdog"):
            raise NoRestartError(
                f"after a hang, board {self._board.name} gives its reset as {cause}, not watchdog"
            )

    def revive(self) -> None:
        """Bring a dead board back for the next run, if the bench has a way to."""
        with suppress(BoardError):
            if self.has_power_switch:
                self.cycle_power()
            elif self.reset_command:
                _run(self.reset_command)
            else:
                return
            self._board.wait_for_start()

    def prove(self, cause: Callable[[], object], what: str) -> Any:
        """Call `cause`, and see the board restart. Returns its status."""
        board = self._board
        board.status()  # A board that was just restarting would not count the damaged frames.
        with suppress(OSError):
            board.line.exchange(_DAMAGED_FRAMES)
        before = board.status()
        cause()
        try:
            for _ in range(_LOOKS):
                board.wait_for_start()
                if _has_restarted(before, after := board.status()):
                    return after
                time.sleep(_LOOK_EVERY_S)
        except SilentBoardError as error:
            raise NoRestartError(f"board {board.name} never came back after {what}") from error
        raise NoRestartError(f"board {board.name} did not restart after {what}")

    def _leave(self) -> None:
        with suppress(SilentBoardError):  # The reply may be lost with a USB port.
            self._board.ask(protocol.LEAVE, [protocol.TO_RESTART])


def _has_restarted(before: Any, after: Any) -> bool:
    """By every sign that the firmware gives. A counter that it does not keep stays at 0."""
    counts = [
        (before.bad_frames, after.bad_frames),
        (before.requests_since_start, after.requests_since_start),
    ]
    if kept := [(old, new) for old, new in counts if old]:
        return any(new < old for old, new in kept)
    return after.saved_state != "none" or not after.configured


def _run(command: str) -> None:
    try:
        done = subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMMAND_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise BoardError(f"`{command}` took over {_COMMAND_TIMEOUT_S} s") from None
    if done.returncode:
        said = "".join(f": {line}" for line in done.stderr.strip().splitlines()[-1:])
        raise BoardError(f"`{command}` ended with status {done.returncode}{said}")
