"""A board that is any program: its standard input and output are the serial line."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..link.exchange import BoardError
from .pipes import Pipes

FLASH_VARIABLE = "MICROPANCREAS_FLASH"
TIMEOUT_S = 1.0
START_S = 5.0  # Until a program first speaks, it may still be starting.

_LAST_WORDS_BYTES = 2000
_LAST_WORDS_LINES = 3


class ProgramPort(Pipes):
    """Runs `words`. The program may keep files in `folder`, which outlasts a restart.

    A program that exits with status 0 has reset itself, and is started again. Any other end is a
    crash, which raises BoardError with the last lines of its standard error.
    """

    def __init__(self, words: Sequence[str | Path], timeout_s: float) -> None:
        super().__init__(timeout_s)
        self._words = words
        self._temporary = TemporaryDirectory(prefix="micropancreas-", ignore_cleanup_errors=True)
        self._errors = Path(self._temporary.name, "errors.txt")
        self.folder = Path(self._temporary.name, "flash")
        self.folder.mkdir()
        self._start()

    def read(self, size: int = 1) -> bytes:
        try:
            return super().read(size)
        except OSError:
            self._revive()
            return b""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            self._revive()
        with suppress(OSError):  # If it has ended again, the next read says why.
            super().write(data)
        return len(data)

    def power_cycle(self) -> None:
        self._stop()
        self._start()

    def close(self) -> None:
        if self.is_open:
            self._stop()
        self._temporary.cleanup()

    def _start(self, place: Path | None = None) -> None:
        with self._errors.open("wb") as errors:
            try:
                self._child = subprocess.Popen(
                    self._words,
                    cwd=place,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=os.environ | {FLASH_VARIABLE: str(self.folder)},
                    # Ctrl-C is for the host, which still has a report to write.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            except OSError as error:
                raise BoardError(f"cannot start {self._words[0]}: {error.strerror}") from error
        self.attach(self._child)

    def _kill(self) -> None:
        if sys.platform != "win32":  # The program may be a script that started another.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()

    def _stop(self) -> None:
        self._kill()
        self._child.wait()
        super().close()

    def _revive(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(START_S)
        if not self._has_reset(self._child.returncode):
            raise BoardError(f"the board's program stopped: {self._last_words()}")
        self._stop()
        self._start()

    def _has_reset(self, status: int | None) -> bool:
        return status == 0

    def _last_words(self) -> str:
        with self._errors.open("rb") as file:
            file.seek(max(self._errors.stat().st_size - _LAST_WORDS_BYTES, 0))
            lines = file.read().decode(errors="replace").splitlines()[-_LAST_WORDS_LINES:]
        status = self._child.returncode
        ending = "it closed its line" if status is None else f"exit status {status}"
        return " ".join(map(str.strip, lines)).strip() or ending


class CommandPort(ProgramPort):
    """Anyone's firmware. As on a serial line, a reply is late however much else is printed."""

    def __init__(self, command: str) -> None:
        self._written_s = self._starting_until_s = 0.0
        super().__init__(_split(command), TIMEOUT_S)

    def write(self, data: Any) -> int:
        self._written_s = time.monotonic()
        return super().write(data)

    def read(self, size: int = 1) -> bytes:
        child = self._child
        while size and self._child is child and time.monotonic() < self._late_s():
            if data := super().read(size):
                # Once it has spoken it has started, and the usual wait begins.
                if self._starting_until_s:
                    self._starting_until_s, self._written_s = 0.0, time.monotonic()
                return data
        return b""

    def _late_s(self) -> float:
        return max(self._written_s + (self.timeout or 0), self._starting_until_s)

    def _start(self, place: Path | None = None) -> None:
        super()._start(place)
        self._starting_until_s = time.monotonic() + START_S


def _split(command: str) -> list[str]:
    """The words of a command as a shell would split them. No shell is run."""
    try:
        # A backslash is part of a path on Windows.
        words = shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError as error:
        raise BoardError(f"cannot read the command {command!r}: {str(error).lower()}") from error
    if not words:
        raise BoardError("exec: needs a command after it, as in exec:./my-firmware")
    return words
