"""Policies, changed trees and older firmware, on boards."""

import shutil
from contextlib import suppress

import pytest

from micropancreas import Alarm, FirmwareController, InputError, Reason, Therapy
from micropancreas.device.build import Build
from micropancreas.device.trees import STOCK
from micropancreas.errors import MicropancreasError
from micropancreas_fw import messages
from micropancreas_fw.link import protocol
from micropancreas_fw.link.framing import Decoder
from micropancreas_hil.bench.policy import review_policy
from micropancreas_hil.board import open_board
from micropancreas_hil.boards.pico.emulator import PicoPort
from micropancreas_hil.flash import bundle
from micropancreas_hil.flash.policy_source import for_a_board
from micropancreas_hil.link import (
    BoardError,
    CrashedBoardError,
    RefusedError,
    SilentBoardError,
    UnsupportedError,
)
from micropancreas_hil.link.client import Board
from micropancreas_hil.link.recording import Recording

THERAPY = Therapy({"00:00": 1.2, "01:00": 2.4}, 10, 35, 50, 80)
BASAL_U = 0.1

MINE = '''\
from __future__ import annotations

import math
from typing import TYPE_CHECKING

import helper
from micropancreas import (
    Therapy,
)

if TYPE_CHECKING:
    import numpy


class Mine:
    """Déjà vu."""

    def __init__(self, therapy: Therapy, gain: float = 1):
        self.therapy, self.gain = therapy, gain
        self.total: float = 0.0
        self.seen = []

    def step(self, minute: int, glucose_mgdl, carbs_g, delivered_u) -> float:
        self.seen = [each for each in self.seen[-2:]] + [(minute, glucose_mgdl)]
        self.total += math.sqrt(self.seen[0][1]) / 7e3
        if carbs_g == 1:
            TROUBLE
        now = self.therapy.at(minute)
        return self.gain * helper.per_step(now.basal_u_per_h) + self.total
'''
TROUBLE_LINE = MINE.split("\n").index("            TROUBLE") + 1


@pytest.fixture
def mine(tmp_path):
    def build(trouble="pass", parameters=""):
        (tmp_path / "helper.py").write_text("def per_step(rate):\n    return rate / 12\n")
        (tmp_path / "mine.py").write_text(MINE.replace("TROUBLE", trouble), "utf-8")
        return Build(policy=f"{tmp_path / 'mine.py'}:Mine{parameters}")

    return build


@pytest.fixture
def tree(tmp_path):
    """Makes a build in which `new` takes the place of `old` in a file."""
    package = shutil.copytree(STOCK, tmp_path / STOCK.name)

    def build(*edits):
        for name, old, new in edits:
            text = (package / name).read_text("utf-8")
            assert old in text
            (package / name).write_text(text.replace(old, new, 1), "utf-8")
        return Build(firmware=package)

    return build


@pytest.fixture
def opened(request):
    def open_kind(kind, build):
        if kind == "pico-emu":
            # Flashing, with its self-test, would take longer than all else here.
            files = bundle.on_board(bundle.compile_firmware("armv6m", build))
            port = PicoPort(
                request.getfixturevalue("pico_image"), files | {"/main.py": bundle.main_py()}
            )
            board = Board(kind, port, build=build, locate=bundle.locate)
        else:
            if kind == "micropython":
                request.getfixturevalue("micropython")
            board = open_board(kind, build)
        request.addfinalizer(board.close)
        board.configure(THERAPY)
        return board

    return open_kind


EVERY_SORT = pytest.mark.parametrize("kind", ["cpython", "micropython", "pico-emu"])


@EVERY_SORT
def test_a_policy_doses_as_on_the_host_and_its_memory_survives_resets(opened, mine, kind):
    build = mine(parameters="(gain=1.5)")
    board, host = opened(kind, build), FirmwareController(THERAPY, build)
    assert board.identity.code_hash == build.code_hash != mine().code_hash
    for step in range(15):
        if step in (2, 6, 11):
            board.port.power_cycle()
        expected = host.step(5 * step, 150 + 3 * step)
        assert expected.reason == Reason.POLICY
        decision = board.step(5 * step, 150 + 3 * step)
        assert decision.insulin_u == pytest.approx(expected.insulin_u, abs=0.0011)
    review = review_policy(board)
    assert (review.steps, review.failure) == (15, "")
    assert review.compared_steps == (15 if kind.endswith("-emu") else 0)
    assert review.us_max > 0
    assert (review.heap_bytes > 0) == (kind != "cpython")


AS_PEOPLE_WRITE = """\
from array import array
from collections import deque
from dataclasses import dataclass, field
from typing import ClassVar, Optional


@dataclass(frozen=True)
class Answer:
    insulin_u: float
    forecast_mgdl: tuple = ()


@dataclass
class Filter:
    level: float = 0.0


@dataclass
class Mine:
    STEPS: ClassVar[int] = 4
    therapy: object
    gain: float = 1.0
    seen: deque = field(default_factory=lambda: deque(maxlen=4))
    smooth: Filter = field(default_factory=Filter)

    def __post_init__(self):
        self.ring, self.minutes, self.a_log = array("f", [0] * self.STEPS), set(), "x" * 8000

    def step(self, minute, glucose_mgdl, carbs_g, delivered_u):
        self.a_log += "." * 10
        self.seen.append(glucose_mgdl)
        self.ring[minute // 5 % self.STEPS] = glucose_mgdl
        self.minutes.add(minute)
        self.smooth.level += (glucose_mgdl - self.smooth.level) / 20
        total = sum(self.seen) + sum(self.ring) + 9 * len(self.minutes) + 9 * self.smooth.level
        return Answer(self.gain * total / 9000)
"""


@pytest.mark.parametrize("kind", ["micropython", "pico-emu"])
def test_dataclasses_deques_arrays_and_helpers_work_and_survive_resets(opened, tmp_path, kind):
    (tmp_path / "ma règle.py").write_text(AS_PEOPLE_WRITE, "utf-16", newline="\r\n")
    build = Build(policy=f"{tmp_path / 'ma règle.py'}:Mine(gain=0.5)")
    board, host = opened(kind, build), FirmwareController(THERAPY, build)
    for step in range(9):
        if step == 7:  # Just after a snapshot.
            board.port.power_cycle()
        expected = host.step(5 * step, 150 + 3 * step).proposal_u
        assert board.step(5 * step, 150 + 3 * step).proposal_u == pytest.approx(expected, abs=0.001)
    assert board.policy_failure == ""


def test_the_review_sees_single_precision_and_the_guards_cuts(opened, mine):
    board = opened("pico-emu", mine("return 1e8 + carbs_g - 1e8"))
    board.step(0, 180, 1)
    board.step(5, 50)
    review = review_policy(board)
    assert (review.moved_steps, review.cut_steps) == (1, 1)
    assert review.moved_u_max >= 1
    assert "1 of 2 doses" in dict(review.rows())["Moved by the board's precision"]


@pytest.mark.parametrize(
    ("kind", "trouble", "cause", "stopped"),
    [
        ("cpython", "1 / 0", "ZeroDivisionError", False),
        ("cpython", "raise SystemExit", "SystemExit", False),
        ("micropython", "raise ValueError('é' * 500)", "ValueError", False),
        ("micropython", "import statistics", "ImportError: no module named 'statistics'", False),
        ("micropython", "self.seen = [bytes(9999) for _ in range(9999)]", "MemoryError", True),
        ("micropython", "while True: pass", "it was still running after 1 s", True),
        ("pico-emu", "'text'.zfill(9)", "AttributeError", False),
        ("pico-emu", "any(False for _ in range(10**9))", "it was still running after 1 s", True),
    ],
)
def test_a_failure_gets_basal_an_alarm_its_cause_and_line(
    opened, mine, kind, trouble, cause, stopped
):
    board = opened(kind, mine(trouble))
    decision = board.step(0, 180, 1)
    assert (decision.insulin_u, decision.reason) == (BASAL_U, Reason.POLICY_FAILED)
    assert decision.alarms == Alarm.POLICY
    assert board.policy_failure.startswith(cause)
    assert board.policy_failure.endswith(f" (mine.py, line {TROUBLE_LINE})")
    assert (Alarm.POLICY in board.step(5, 183).alarms) == stopped
    board.configure(THERAPY)
    assert board.step(0, 180).reason == Reason.POLICY


def test_a_slow_leak_stops_the_policy_and_not_the_board(opened, mine):
    pieces = "[bytearray(250) for _ in range(4 if minute else 500)]"
    board = opened("pico-emu", mine(f"self.leak = {pieces}, getattr(self, 'leak', None)"))
    alarms = (board.step(minute, 150 + minute % 15, 1).alarms for minute in range(0, 300, 5))
    assert Alarm.POLICY not in next(alarms)
    assert any(Alarm.POLICY in each for each in alarms)
    assert "filled the heap" in board.policy_failure


def test_syntax_that_micropython_lacks_is_named(opened, mine):
    board = opened("micropython", mine("match minute:\n                case 0: pass"))
    assert board.step(0, 180).reason == Reason.POLICY_FAILED
    assert board.policy_failure == f"SyntaxError: invalid syntax (mine.py, line {TROUBLE_LINE})"


def test_a_hang_outside_any_loop_is_left_to_the_watchdog_which_stops_the_policy(opened, mine):
    board = opened("cpython", mine("__import__('time').sleep(999)"))
    board.step(0, 180)
    board.port.timeout = 1
    assert board.step(5, 183, 1).reason == Reason.POLICY_FAILED
    assert "watchdog" in board.policy_failure
    board.port.power_cycle()
    assert board.step(10, 185).reason == Reason.POLICY_FAILED


def test_a_hang_on_request_is_not_blamed_on_the_policy(opened, mine):
    board = opened("cpython", mine())
    board.step(0, 180)
    board.hang()
    board.wait_for_start()
    assert board.status().reset_cause == "watchdog"
    assert board.step(5, 183).reason == Reason.POLICY


def test_another_policy_gets_the_same_ledger_and_the_answer_that_was_given(opened, mine):
    before, after = opened("cpython", mine(parameters="(gain=9)")), opened("cpython", Build())
    for minute in (0, 5):
        last = before.step(minute, 250)
    before.port.power_cycle()
    shutil.copytree(before.port.folder, after.port.folder, dirs_exist_ok=True)
    after.port.power_cycle()
    after.hello()
    assert after.step(5, 250) == last
    assert after.step(10, 252).on_board_u == before.step(10, 252).on_board_u > 1


def test_editing_a_policy_for_a_board_moves_no_line():
    source = (
        "import a, helper as h\n"
        "def f(x: 'é',\n  y: list[\nint]=1):\n"
        "  while(x):x-=1\n"
        "  for(i)in(1,2),3:pass\n"
        "  return [a, h, f'{[j for j in y]}']\n"
    )
    edited = for_a_board(source, ["helper"])
    compile(edited, "edited", "exec")
    assert edited.count("\n") == source.count("\n")
    assert (edited.count("_pace"), "user_helper as h" in edited) == (2, True)


def test_a_policy_with_no_file_of_its_own_is_refused():
    class Local:
        def __init__(self, therapy): ...
        def step(self, *inputs): ...

    with pytest.raises(InputError, match="top level"):
        open_board("cpython", Build(policy=Local))


BEGIN = 'Returns 0, or a refusal that changed nothing."""\n'  # The end of its docstring.


@EVERY_SORT
def test_a_crash_is_named_with_its_real_line_and_the_board_comes_back(opened, tree, kind):
    crash = "    1 // (request[messages.GLUCOSE_MGDL] - 200)\n"
    build = tree(("step.py", BEGIN, BEGIN + crash))
    line = build.tree.sources["step.py"].splitlines(keepends=True).index(crash) + 1
    board = opened(kind, build)
    with pytest.raises(
        CrashedBoardError, match=rf"ZeroDivisionError: .* \(step.py, line {line}, in begin\)"
    ):
        board.step(0, 200)
    board.configure(THERAPY)
    assert board.step(0, 150).insulin_u >= 0


@EVERY_SORT
def test_a_crash_at_the_start_is_named(opened, tree, kind):
    build = tree(("tracebacks.py", "\n", "\nraise OSError('at the start')\n"))
    with pytest.raises(CrashedBoardError, match=r"at the start \(tracebacks.py, line 2\)"):
        opened(kind, build)


def test_what_viper_refuses_is_named_with_its_real_line(tree):
    build = tree(
        ("controller.py", "        word -= 1\n", "        word -= 1\n        word = request\n")
    )
    with pytest.raises(
        MicropancreasError, match=r"ViperTypeError: .* \(controller.py, line \d\d\)"
    ):
        bundle.compile_firmware("armv6m", build)


def test_a_refusal_is_named_with_its_code(opened, tree):
    board = opened("cpython", tree(("step.py", BEGIN, BEGIN + "    return 20\n")))
    with pytest.raises(RefusedError, match=r"cannot save its state.*code 20"):
        board.step(0, 150)


def test_silence_is_known_without_waiting_and_comes_with_the_last_words(opened, tree):
    mute = "        if kind == 3:\n            return self._hardware.write(b'out of cheese\\n')\n"
    echo = "        if kind & protocol.REPLY:\n"
    board = opened("cpython", tree(("link/session.py", echo, mute + echo)))
    board.port.timeout = 600
    with pytest.raises(SilentBoardError, match='does not answer; it last wrote "out of cheese"'):
        board.step(0, 150)


def test_firmware_that_never_starts_its_watchdog_stays_hung(opened, tree, monkeypatch):
    monkeypatch.setattr("micropancreas_hil.link.client._HELLOS_FOR_A_START", 2)
    board = opened("cpython", tree(("link/serve.py", "hardware.alive(session.state())", "pass")))
    board.hang()
    with pytest.raises(SilentBoardError):
        board.wait_for_start()


def test_status_tells_how_a_board_restarted(opened):
    board = opened("cpython", Build())
    before = board.status()
    board.ask(protocol.LEAVE, [protocol.TO_RESTART])
    after = board.status()
    assert (before.reset_cause, after.reset_cause) == ("power", "requested")
    assert after.requests_since_start == 1 < before.requests_since_start


def test_a_board_that_holds_other_code_is_refused(opened, mine):
    with pytest.raises(BoardError, match=r"does not hold mine\.py:Mine"):
        opened("cpython", Build()).require(mine())


def test_reasons_and_alarms_of_a_firmwares_own_come_through(opened, tree):
    own = "    answer[messages.REASON], answer[messages.ALARMS] = 200, 512\n    return\n"
    last = "    answer[messages.ALARMS] = "
    decision = opened("cpython", tree(("step.py", last, own + last))).step(0, 150)
    assert (decision.reason, decision.alarms) == ("code_200", 512)


def test_every_word_of_a_step_reaches_the_board(opened):
    therapy = Therapy(1.2, 10, 35, 50, 80, {"00:00": 100, "00:20": 150})
    board, host = opened("cpython", Build()), FirmwareController(therapy)
    board.configure(therapy)
    steps = [
        {},
        {"carbs_g": 60},
        {"retracted_g": 40},
        {"target_mgdl": 160},
        {},
        {"rescue_g": 15},
        {},
    ]
    for number, given in enumerate(steps):
        assert board.step(5 * number, 170 + number, **given) == host.step(
            5 * number, 170 + number, **given
        )


class TestFirmwareThatDeclaresNothing:
    @pytest.fixture
    def board(self, opened, tree, tmp_path):
        board = opened(
            "cpython",
            tree(
                ("link/session.py", "            _FEATURES | (", "            0 and ("),
                ("link/session.py", "in _FRAME_WORDS", "== _FRAME_WORDS[0]"),
            ),
        )
        board.record(tmp_path / "frames")
        return board

    def delivered_mu(self, tmp_path):
        sent = b"".join(data for kind, data, _ in Recording(tmp_path / "frames") if kind == "sent")
        steps = [frame for frame in Decoder().feed(sent) if frame[0] >> 16 & 255 == protocol.STEP]
        return {step[1 + messages.MINUTE]: step[1 + messages.DELIVERED_MU] for step in steps}

    def test_the_host_fills_in_an_omitted_delivery(self, board, tmp_path):
        first = board.step(45, 150, 60)
        second = board.step(50, 153)
        assert board.step(50, 153) == second
        assert second.on_board_u == pytest.approx(first.insulin_u - BASAL_U, abs=0.01)
        board.step(70, 160)
        board.inject("disconnection")
        with suppress(SilentBoardError):
            board.step(75, 162, 0, 0.5)
        board.step(80, 164)
        first_mu, second_mu = (round(1000 * each.insulin_u) for each in (first, second))
        # The gap follows the schedule, and a step with no answer leaves the pump on it.
        expected = {45: 100, 50: first_mu, 70: second_mu + 100 + 200 + 200, 75: 500, 80: 200}
        assert self.delivered_mu(tmp_path) == expected

    def test_a_dose_that_the_host_never_saw_is_not_guessed(self, board):
        board.step(0, 150, 60)
        with pytest.raises(InputError, match="needs delivered_u"):
            Board("reopened", board.port).step(5, 153)

    @pytest.mark.parametrize("name", ["target_mgdl", "rescue_g", "retracted_g"])
    def test_nothing_is_dropped(self, board, tmp_path, name):
        with pytest.raises(UnsupportedError, match=name):
            board.step(0, 150, **{name: 120})
        with pytest.raises(UnsupportedError, match="target_mgdl"):
            board.configure(Therapy(1.2, 10, 35, 50, 80, 120))
        assert not list(Recording(tmp_path / "frames"))
