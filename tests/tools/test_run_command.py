import csv
import html
import json
import re
import shlex
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import pytest

from micropancreas.errors import MicropancreasError
from micropancreas.patients import find_patient
from micropancreas.results import Results
from micropancreas.trial import run_trial
from micropancreas_hil.bench.loop import run_scenario
from micropancreas_hil.board import open_board


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def rows(folder):
    with (folder / "trace.csv").open() as file:
        return list(csv.reader(file))


def test_a_run_leaves_its_files_and_its_report_says_how_to_repeat_it(command, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    options = ["--patient", "child-02", "--seed", 7, "--days", 1, "--unannounced"]
    assert command("run", "standard", *options, "--out", first).exit_code == 0
    header, *steps = rows(first)
    assert ",".join(header[:6]) == "minute,glucose_mgdl,cgm_mgdl,carbs_g,insulin_u,reason"
    assert {step[header.index("announced_g")] for step in steps} == {"0.0"}
    in_range = np.mean([70 <= float(step[1]) <= 180 for step in steps])
    assert summary(first)["time_in_range_pct"] == pytest.approx(100 * in_range)
    assert summary(first)["step_us_max"] > 0
    assert {"below_70_pct", "below_54_pct", "heap_used_bytes"} < set(summary(first))
    assert (first / "frames.jsonl").stat().st_size
    shown = re.search("<pre>(.*)</pre>", (first / "report.html").read_text(encoding="utf-8"))[1]
    command(*shlex.split(html.unescape(shown))[1:], "--out", second)
    assert rows(second) == rows(first)


@pytest.mark.parametrize("scenario", ["standard", "realistic"])
def test_a_run_on_a_board_is_the_trials_run_exactly(board, scenario):
    patients = [find_patient("child-01"), find_patient("adult-03")]
    trial = run_trial(["firmware"], patients, scenario, seeds=[2], workers=1, traces=True)
    run = run_scenario(board, scenario, patients[1], 2)
    for column in ("glucose_mgdl", "cgm_mgdl", "carbs_g", "insulin_u"):
        assert np.array_equal(run.trace[column], trial.traces["firmware"][column][1, 0]), column


def test_a_failed_expectation_fails_the_command_and_shows_in_junit(command, tmp_path):
    strict = tmp_path / "strict.toml"
    strict.write_text('version = 1\nname = "../<b>&\\u0007"\n[expect]\nmax_glucose_mgdl = 80\n')
    out, junit = tmp_path / "out", tmp_path / "junit.xml"
    result = command("run", strict, "conformance/board-reset", "--out", out, "--junit", junit)
    assert result.exit_code == 1
    cases = list(ElementTree.parse(junit).iter("testcase"))
    assert [(case.get("name"), len(case)) for case in cases] == [
        ("../<b>&\ufffd [adult-01, seed 1]", 1),
        ("board-reset [adult-01, seed 1]", 0),
    ]
    assert "Highest glucose at most 80 mg/dL" in cases[0].find("failure").get("message")
    assert [summary(out / name)["passed"] for name in ("b", "board-reset", ".")] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["three-meal"], "unknown scenario 'three-meal'"),
        (["conformance/reset"], "conformance/board-reset"),
        (["board-reset"], "try conformance/board-reset$"),
        (["conformanse"], "try conformance$"),
        (["mine.py:Mine"], "give a class with --policy"),
        (["--patient", "adult-1x"], "unknown patient 'adult-1x'"),
        (["--board", "no-such-port"], "no-such-port"),
        (["--days", "0"], "days"),
        (["--days", "3661"], "at most 3660"),
        (["--speed", "0"], "speed must be at least"),
        (["--speed", "1e-300"], "at least 0.01"),
        (["--seed", "-1"], "seed"),
        (["--controller", "pid", "--speed", "60"], "--speed needs a --board"),
        (["--controller", "pid", "conformance/board-reset"], "reset needs a board"),
        (["conformance/protocol", "--days", "2"], "--days needs a scenario"),
        (["--power-command", "true"], "needs one real --board"),
        (["--baud", "9600"], "no baud rate"),
        (["--unit", "mg"], "unknown glucose unit"),
        (["--weights", "no-such.bin"], "no-such.bin"),
    ],
)
def test_bad_input_is_named_and_leaves_the_folder_alone(command, tmp_path, words, cause):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(MicropancreasError, match=cause):
        command("run", *words, "--out", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
@pytest.mark.parametrize(("name", "cause"), [("SIGINT", "Ctrl-C"), ("SIGTERM", "SIGTERM")])
def test_a_signal_in_a_real_time_run_leaves_the_trace_and_report(tmp_path, name, cause):
    words = [sys.executable, "-m", "micropancreas_tools", "run", "--speed=1", f"--out={tmp_path}"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("day 1, 00:00"))
        process.send_signal(signal.Signals[name])
        assert process.wait() == 128 + signal.Signals[name]
    assert len(rows(tmp_path)) == 2
    assert f"interrupted by {cause}" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_unplugged_board_leaves_the_trace_and_report(tmp_path, monkeypatch):
    def unplugged(data):
        raise OSError("no such device")

    def unplug_at_noon(moment):
        if moment.minute == 715:
            monkeypatch.setattr(board.port, "write", unplugged)

    with open_board() as board:
        run_scenario(board, watch=unplug_at_noon).write(Results(tmp_path))
    assert len(rows(tmp_path)) == 1 + 144
    assert "no such device" in summary(tmp_path)["stopped"]
    assert not summary(tmp_path)["passed"]


def test_a_paced_run_never_gets_ahead_of_its_clock(board):
    began_s, seen = time.monotonic(), []
    run_scenario(board, speed=300_000, watch=lambda now: seen.append(time.monotonic() - began_s))
    assert all(seconds >= step / 1000 for step, seconds in enumerate(seen))
    assert len(seen) == 288


@pytest.mark.parametrize("days", [3, 15])
def test_a_long_run_is_reported_with_its_lowest_day(command, tmp_path, days):
    command("run", "--days", days, "--unit", "mmol/l", "--out", tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The 24 hours around the lowest glucose" in page
    assert ("day by day" in page) == (days > 14)
    assert "mg/dL" not in page


def test_a_week_of_a_real_meal_log_runs_on_micropython(command, real_data, tmp_path):
    log = real_data / "t1d-uom" / "UoMNutrition2307.csv"
    assert command("run", log, "--board", "micropython", "--out", tmp_path).exit_code == 0
    assert summary(tmp_path)["days"] == 7
    assert summary(tmp_path)["carbs_g"] > 500


def test_the_name_of_a_meal_log_reaches_no_result(command, tmp_path):
    log = tmp_path / "Lovelace.csv"
    log.write_text("time,carbs_g\n2024-03-01 07:00,45\n")
    command("run", log, "fasting", "--out", tmp_path / "out")
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(b"lovelace" in (bytes(path) + path.read_bytes()).lower() for path in files)
    assert summary(tmp_path / "out" / "meal-log")["carbs_g"] == 45


def test_a_one_day_run_loads_no_slow_library(tmp_path):
    script = f"""import sys
from micropancreas_tools.cli import cli
cli(["run", "--out", {str(tmp_path)!r}], standalone_mode=False)
print(*sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "matplotlib", "pandas", "scipy", "rich"} & set(loaded)
