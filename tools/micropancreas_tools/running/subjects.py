"""What is under test: a board, or a controller on this computer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from micropancreas.device.build import Build
from micropancreas.errors import MicropancreasError
from micropancreas.results import Results
from micropancreas_hil.bench.dosers import BoardDoser, Doser
from micropancreas_hil.bench.loop import Baselines, Moment, run_scenario
from micropancreas_hil.bench.run import Run
from micropancreas_hil.board import DEFAULT_BOARD, open_board
from micropancreas_hil.boards.kinds import find_kind
from micropancreas_hil.link.client import Board
from micropancreas_hil.link.exchange import BoardError
from micropancreas_hil.link.faults import UnsupportedFaultError
from micropancreas_hil.link.recording import RECORDING_NAME

from ..signals import stops_noted
from ..terminal import progress
from .cases import Case, Outcome, Setup, outcome_of

_MOST_STOPS_IN_A_ROW = 3


class Subject(ABC):
    """It can be sent to another process until it has run a case."""

    name: str

    @cached_property
    def _baselines(self) -> Baselines:
        return {}

    @property
    @abstractmethod
    def is_parallel(self) -> bool:
        """Whether several of it can run at once."""

    @abstractmethod
    def options(self) -> list[object]:
        """What gives it on a command line."""

    @abstractmethod
    def run(self, case: Case, is_watched: bool) -> Outcome:
        """Run a case and write its files. Raises if it cannot be run."""

    @abstractmethod
    def close(self) -> None: ...

    def attempt(self, case: Case, is_watched: bool) -> Outcome:
        """Like `run`, for a case that must not end the others."""
        try:
            return self.run(case, is_watched)
        except MicropancreasError as error:
            if isinstance(error, UnsupportedFaultError) and case.may_skip:
                return Outcome(self.name, skipped=str(error))
            return Outcome(self.name, error=str(error))

    def _live(self, board: Board | Doser, case: Case, setup: Setup, is_watched: bool) -> Run:
        results = Results(case.folder)
        recording = results.path(RECORDING_NAME) if isinstance(board, Board) else None
        view = _watching(setup) if is_watched else nullcontext()
        with view as watch:
            run = run_scenario(
                board,
                setup.scenario,
                setup.patient,
                setup.seed,
                speed=setup.speed,
                recording=recording,
                watch=watch,
                baselines=self._baselines,
            )
        with stops_noted() as interrupts:
            run.write(results, [*case.words, *self.options()])
        run.interrupt = next(iter(interrupts), run.interrupt)
        return run


@dataclass
class OnBoard(Subject):
    typed_name: str | None
    build: Build
    baud: int | None
    timeout_s: float | None
    power_command: str | None
    reset_command: str | None

    def __post_init__(self) -> None:
        self.name = self.typed_name or DEFAULT_BOARD
        self._board: Board | None = None
        self._lost = ""
        self._stops_in_a_row = 0

    @property
    def is_parallel(self) -> bool:
        return find_kind(self.name).parallel

    def options(self) -> list[object]:
        words: list[object] = ["--board", self.name, *self.build.options()]
        for option, value in (
            ("--baud", self.baud),
            ("--timeout", self.timeout_s),
            ("--power-command", self.power_command),
            ("--reset-command", self.reset_command),
        ):
            words += [option, value] * (value is not None)
        return words

    def run(self, case: Case, is_watched: bool) -> Outcome:
        board = self._opened()
        if case.setup is None:
            return self._probe(board, case, is_watched)
        BoardDoser(board).require_faults(case.setup.scenario)
        run = self._live(board, case, case.setup, is_watched)
        self._stops_in_a_row = self._stops_in_a_row + 1 if run.stopped else 0
        if run.stopped and not run.interrupt:
            if self._stops_in_a_row == _MOST_STOPS_IN_A_ROW or not any(run.trace["asked_u"] >= 0):
                self._lost = f"an earlier run stopped: {run.stopped}"
            elif not self.is_parallel:
                board.injector.restarter.revive()
            self.close()
        return outcome_of(run)

    def close(self) -> None:
        board, self._board = self._board, None
        if board:
            board.close()

    def _opened(self) -> Board:
        if self._lost:
            raise BoardError(self._lost)
        if self._board is None:
            try:
                board = open_board(
                    self.typed_name, self.build, baud=self.baud, timeout_s=self.timeout_s
                )
            except MicropancreasError as error:
                self._lost = str(error)
                raise
            self._board, self.name = board, board.name
            board.injector.restarter.power_command = self.power_command
            board.injector.restarter.reset_command = self.reset_command
        return self._board

    def _probe(self, board: Board, case: Case, is_watched: bool) -> Outcome:
        from micropancreas_hil.bench.protocol import probe_protocol, write_findings

        began_s = time.monotonic()
        with progress("Trying the protocol's rules") if is_watched else nullcontext() as advance:
            findings = probe_protocol(board, advance)
        write_findings(Results(case.folder), board, findings, [*case.words, *self.options()])
        broken = [str(each) for each in findings if each.verdict == "broken"]
        held = sum(each.verdict == "held" for each in findings)
        brief = f"{held} of {len(findings)} rules held"
        notes = [f"Not tried: {e.name}, as {e.why}" for e in findings if e.verdict == "not tried"]
        details = [*notes, *(f"FAILED {each}" for each in broken)]
        return Outcome(
            board.name,
            board.identity.code_hash,
            board.identity.weights_hash,
            time.monotonic() - began_s,
            failures=broken,
            lines=[f"{case.name}: {brief} on {board.name}", *(f"  {each}" for each in details)],
            brief=brief,
            notes=notes,
            has_files=True,
        )


@dataclass
class OnHost(Subject):
    name: str
    controller: Any
    build_options: list[str]

    @property
    def is_parallel(self) -> bool:
        return True

    def options(self) -> list[object]:
        return ["--controller", self.name, *self.build_options]

    def run(self, case: Case, is_watched: bool) -> Outcome:
        if case.setup is None:
            raise UnsupportedFaultError(f"the protocol needs a board, and {self.name} has none")
        from micropancreas_hil.bench.host_doser import HostDoser

        doser = HostDoser(self.name, self.controller)
        doser.require_faults(case.setup.scenario)
        return outcome_of(self._live(doser, case, case.setup, is_watched))

    def close(self) -> None:
        pass


@contextmanager
def _watching(setup: Setup) -> Iterator[Callable[[Moment], None]]:
    if setup.speed is None:
        with progress(f"Running {setup.scenario.name}") as advance:
            yield lambda moment: advance(moment.done)
    else:
        from .live_view import live_view

        with live_view(setup.scenario) as show:
            yield show
