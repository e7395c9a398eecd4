"""The pytest plugin. It is loaded by every pytest run, so it imports the bench only when used."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from micropancreas.errors import MicropancreasError, MissingExtraError

if TYPE_CHECKING:
    from micropancreas.patients import Patient
    from micropancreas.results import Results
    from micropancreas.scenario import Scenario

    from .bench.loop import Baselines
    from .bench.run import Run
    from .link.client import Board

_PORT_LIKE = re.compile(r"[/\\]|^COM\d", re.IGNORECASE)
_ONE_VALUE: dict[str, tuple[type, str]] = {
    "--bench-out": (Path, "Keep each test's serial log and traces under here."),
    "--bench-weights": (Path, "A file from `train`, instead of the shipped weights."),
    "--bench-policy": (str, "FILE.py:Class, in place of the shipped policy."),
    "--bench-firmware": (Path, "Another source tree of the firmware."),
    "--bench-baud": (int, "Of a serial port."),
    "--bench-timeout": (float, "Seconds to wait for each reply."),
    "--bench-power-command": (str, "Switches a real board off and on again."),
    "--bench-reset-command": (str, "Pulses a real board's reset pin."),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("micropancreas").addoption
    for name, meaning in (
        ("--board", "As for `micropancreas run`; micropython by default."),
        ("--patient", "What the patient fixture gives; adult-01 by default."),
        ("--scenario", "What the scenario fixture gives; three-meals by default."),
    ):
        option(name, action="append", help=f"{meaning} May be repeated.")
    option("--require-board", action="store_true", help="Fail, not skip, if a board is absent.")
    option("--conformance", action="store_true", help="Add the conformance suite to the tests.")
    for name, (kind, meaning) in _ONE_VALUE.items():
        option(name, type=kind, action="append", help=meaning)


def pytest_configure(config: pytest.Config) -> None:
    for name in _ONE_VALUE:
        if len(config.getoption(name) or ()) > 1:
            raise pytest.UsageError(f"{name} is given more than once, but takes one value")
    has_command = _value(config, "--bench-power-command") or _value(config, "--bench-reset-command")
    if has_command and len(config.getoption("--board") or ()) != 1:
        raise pytest.UsageError("a power or reset command needs one --board, and no other")
    if config.getoption("--conformance"):
        config.args.insert(0, str(Path(__file__).with_name("conformance_tests.py")))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    config = metafunc.config
    names = config.getoption("--board")
    if names and "micropancreas_board_name" in metafunc.fixturenames:
        # With --dist loadgroup, each board has one worker to itself.
        spread = config.pluginmanager.hasplugin("xdist")
        boards = [
            pytest.param(name, marks=[pytest.mark.xdist_group(name)] if spread else [])
            for name in dict.fromkeys(names)
        ]
        metafunc.parametrize("micropancreas_board_name", boards)
    marks = metafunc.definition.iter_markers("parametrize")
    chosen = {name for mark in marks for name in re.findall(r"\w+", str(mark.args[:1]))}
    for fixture in ("patient", "scenario"):
        values = list(dict.fromkeys(config.getoption(f"--{fixture}") or ()))
        if len(values) > 1 and fixture in metafunc.fixturenames and fixture not in chosen:
            metafunc.parametrize(fixture, values, indirect=True)


def _value(config: pytest.Config, name: str) -> Any:
    return next(iter(config.getoption(name) or ()), None)


class _Boards:
    """Each is opened once for the session, and again if a test leaves it dead."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._open: dict[str | None, Board] = {}
        self.baselines: dict[str, Baselines] = defaultdict(dict)
        self._seen: set[str | None] = set()
        self._errors: dict[str | None, MicropancreasError] = {}

    def get(self, name: str | None) -> Board:
        from .link.exchange import BoardError

        if board := self._open.get(name):
            try:
                board.hello()
            except BoardError:
                board.injector.restarter.revive()
                self._open.pop(name).close()
        if name not in self._open and name not in self._errors:
            try:
                self._open[name] = self._connect(name)
            except MicropancreasError as error:
                self._errors[name] = error
        if name in self._errors:
            self._give_up(name, self._errors[name])
        return self._open[name]

    def close(self) -> None:
        for board in self._open.values():
            board.close()

    def _connect(self, name: str | None) -> Board:
        from micropancreas.device.build import Build

        from .board import open_board

        def value(option: str) -> Any:
            return _value(self._config, f"--bench-{option}")

        build = Build(value("weights"), value("policy"), value("firmware"))
        board = open_board(name, build, baud=value("baud"), timeout_s=value("timeout"))
        board.injector.restarter.power_command = value("power-command")
        board.injector.restarter.reset_command = value("reset-command")
        self._seen.add(name)
        return board

    def _give_up(self, name: str | None, error: MicropancreasError) -> NoReturn:
        """A mistyped name is never a skip, nor a board that is or was there and does not work."""
        from .boards.kinds import EMULATED
        from .link.exchange import AbsentBoardError

        could_exist = name in EMULATED or _PORT_LIKE.search(name or "")
        is_absent = could_exist and isinstance(error, AbsentBoardError | MissingExtraError)
        if name in self._seen or not is_absent:
            pytest.fail(str(error), pytrace=False)
        if self._config.getoption("--require-board"):
            pytest.fail(f"board {name} is absent: {error}", pytrace=False)
        pytest.skip(f"board {name} is absent: {error}")


@pytest.fixture
def micropancreas_board_name() -> str | None:
    return None


@pytest.fixture(scope="session")
def micropancreas_boards(pytestconfig: pytest.Config) -> Iterator[_Boards]:
    with closing(_Boards(pytestconfig)) as boards:
        yield boards


@pytest.fixture
def bench_results(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Results]:
    """This test's folder, for its serial log and traces."""
    from zlib import crc32

    from micropancreas.results import EARLIER, Results

    from .bench.suite import folder_name

    node = request.node
    folder = tmp_path
    if parent := _value(request.config, "--bench-out"):
        folder = parent / f"{folder_name(node.name, [])}-{crc32(node.nodeid.encode()):08x}"
    node.user_properties.append(("bench_results", str(folder)))
    node.add_report_section("setup", "bench", f"Serial log and traces: {folder}")
    results = Results(folder)
    if parent:
        # The folder is this test's alone, so all that is in it is from an earlier session.
        results.set_aside([path.name for path in folder.glob("[!.]*") if path.name != EARLIER])
    yield results
    results.finish()


@pytest.fixture
def patient(request: pytest.FixtureRequest) -> Patient:
    """The patient of --patient, or of an indirect parameter."""
    from micropancreas.patients import DEFAULT_PATIENT, find_patient

    name = getattr(request, "param", _value(request.config, "--patient"))
    return find_patient(name or DEFAULT_PATIENT)


@pytest.fixture
def scenario(request: pytest.FixtureRequest) -> Scenario:
    """The scenario of --scenario, or of an indirect parameter."""
    from micropancreas.scenario import DEFAULT_SCENARIO

    from .bench.suite import load

    source = getattr(request, "param", _value(request.config, "--scenario"))
    return load(str(source or DEFAULT_SCENARIO))


@pytest.fixture
def board(
    request: pytest.FixtureRequest,
    micropancreas_boards: _Boards,
    micropancreas_board_name: str | None,
    patient: Patient,
    bench_results: Results,
) -> Iterator[Board]:
    """Each --board in turn, newly configured for `patient`, with its line being recorded."""
    from .link.recording import RECORDING_NAME

    connected = micropancreas_boards.get(micropancreas_board_name)
    request.node.user_properties += [
        ("board", connected.name),
        ("code_hash", connected.identity.code_hash),
        ("weights_hash", connected.identity.weights_hash),
    ]
    connected.record(bench_results.path(RECORDING_NAME))
    connected.configure(patient.therapy)
    yield connected
    connected.record(None)


@pytest.fixture
def bench(
    request: pytest.FixtureRequest,
    board: Board,
    scenario: Scenario,
    patient: Patient,
    bench_results: Results,
    micropancreas_boards: _Boards,
) -> Callable[..., Run]:
    """`bench(scenario, patient, seed, **changes)` runs on `board`, and holds it to `[expect]`."""
    from .bench.loop import run_scenario
    from .bench.report import plain_command
    from .bench.saving import scenario_toml
    from .bench.suite import load
    from .link.faults import UnsupportedFaultError

    numbers, baselines = count(1), micropancreas_boards.baselines[board.name]

    def usual(scenario: Scenario) -> Patient | None:
        return None if scenario.own_patients else patient

    def run_on_board(
        scenario: Scenario | Path | str = scenario,
        patient: Patient | str | None = None,
        seed: int = 1,
        **changes: Any,
    ) -> Run:
        __tracebackhide__ = True
        loaded = load(str(scenario)) if isinstance(scenario, str | Path) else scenario
        try:
            run = run_scenario(
                board,
                loaded.changed(**changes),
                patient or usual(loaded),
                seed,
                baselines=baselines,
            )
        except UnsupportedFaultError as error:
            pytest.skip(str(error))
        number = next(numbers)
        run.write_trace(bench_results, f"trace-{number}.csv")
        request.node.user_properties += [("patient", run.patient.name), ("seed", seed)]
        for key in ("time_in_range_pct", "below_70_pct", "lowest_mgdl"):
            request.node.user_properties.append((key, round(run.metrics[key], 2)))
        if not run.passed:
            saved = bench_results.path(f"scenario-{number}.toml")
            saved.write_text(scenario_toml(run.scenario), encoding="utf-8")
            report = bench_results.path(f"report-{number}.html")
            options = board.build.options()
            run.report([*plain_command(run, saved.name), *options]).write(report)
            if run.interrupt:
                raise run.interrupt
            repeat = shlex.join(map(str, [*plain_command(run, str(saved)), *options]))
            lines = [*map(str, run.failures), f"Report: {report}", f"Repeat it with: {repeat}"]
            pytest.fail("\n".join(lines))
        return run

    return run_on_board
