"""Every byte that crossed the line and every injected fault, as JSON lines."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from micropancreas.errors import InputError
from micropancreas.files.text import read_text

RECORDING_NAME = "frames.jsonl"
MAX_BYTES = 1_000_000_000  # Twice the longest run's.
_FORMAT = "micropancreas-frames"
_VERSION = 2  # The first had no times.


class Event(NamedTuple):
    kind: str
    """Sent, received or fault."""
    data: bytes
    at_s: float | None
    """Since the recording began, by the host's clock."""


class Recorder:
    def __init__(self) -> None:
        self._file: TextIO | None = None
        self._began_s = 0.0

    def start(self, path: Path, **about: object) -> None:
        self.stop()
        self._file = Path(path).open("w", encoding="utf-8", buffering=1)  # noqa: SIM115
        self._file.write(json.dumps({"format": _FORMAT, "version": _VERSION, **about}) + "\n")
        self._began_s = time.perf_counter()

    def note(self, event: str, data: bytes) -> None:
        """`event` is "sent", "received" or "fault"."""
        if self._file and data:
            at_s, text = time.perf_counter() - self._began_s, json.dumps(data.decode("latin-1"))
            self._file.write(f'{{"at_s": {at_s:.6f}, "{event}": {text}}}\n')

    def stop(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


class Recording:
    """What a Recorder noted. `path` is its file, or the results folder that holds one."""

    def __init__(self, path: Path | str) -> None:
        path = Path(path)
        self.path = path / RECORDING_NAME if path.is_dir() else path
        if not self.path.exists():
            if inner := min(path.glob(f"*/{RECORDING_NAME}"), default=None):
                raise InputError(f"{path} holds several runs; name one, such as {inner.parent}")
            raise InputError(f"there is no recording at {self.path}; a run on a board writes one")
        first, *self._lines = read_text(self.path, MAX_BYTES).split("\n")
        try:
            self.about: dict[str, Any] = json.loads(first)
            version = self.about["version"] if self.about["format"] == _FORMAT else None
        except (ValueError, LookupError, TypeError, RecursionError):
            version = None
        if not isinstance(version, int):
            raise InputError(
                f"{self.path} is not a recording; a run writes one as {RECORDING_NAME}"
            )
        if version not in range(1, _VERSION + 1):
            raise InputError(f"{self.path} is a version {version} recording; upgrade micropancreas")

    def __iter__(self) -> Iterator[Event]:
        for number, line in enumerate(self._lines, 2):
            try:
                fields = json.loads(line)
                at_s = fields.pop("at_s", None)
                ((kind, text),) = fields.items()
                event = Event(kind, text.encode("latin-1"), None if at_s is None else float(at_s))
            except (ValueError, AttributeError, TypeError, RecursionError):
                # A run that was killed may have left half a line at the end.
                if line.strip() and number <= len(self._lines):
                    raise InputError(f"{self.path} is damaged at line {number}") from None
            else:
                yield event
