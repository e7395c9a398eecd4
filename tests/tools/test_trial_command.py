import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from micropancreas.controllers import Firmware
from micropancreas.errors import InputError
from micropancreas.scenario import load_scenario
from micropancreas.trial import run_trial

MINE = """
from dataclasses import dataclass

@dataclass
class Basal:
    therapy: "object"

    def step(self, minute, glucose_mgdl, carbs_g, delivered_u):
        return self.therapy.at(minute).basal_u_per_h / 12

class Broken(Basal):
    def step(self, *seen):
        return 1 / 0
"""
TWIN = f"""
version = 1
[[meals]]
at = "08:00"
carbs_g = 60
[twin]
basal_u = {[0.08] * 288}
bolus_u = {[6.0 * (step == 96) for step in range(288)]}
[therapy]
basal_u_per_h = 1
carb_ratio_g_per_u = 10
correction_mgdl_per_u = 40
total_daily_u = 45
weight_kg = 70
"""
TWIN_BODY = """
rise_mgdl_per_g = 4
return_per_min = 0.002
resting_mgdl = 120
half_mgdl = 200
insulin_minutes = 60
meal_minutes = 40
basal_u_per_h = 1
start_mgdl = 120
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path


def test_a_trial_writes_its_summary_rows_and_report(command, folder):
    pytest.importorskip("simglucose")
    options = "--cohort simglucose --controller Basal-Bolus --controller mine.py:Basal --days 1"
    shown = command(
        "trial", *options.split(), "--seeds=2", "--unannounced", "--workers=1", "--out=o"
    )
    summary = json.loads((folder / "o/summary.json").read_text())
    rows = list(csv.DictReader((folder / "o/runs.csv").read_text().splitlines()))

    assert summary["patient_days"] == len(rows) == 120
    # With no meal announced, basal-bolus is basal alone.
    assert summary["controllers"]["basal-bolus"] == summary["controllers"]["mine.py:Basal"]
    unseen = [float(row["time_in_range_pct"]) for row in rows if int(row["patient"][-3:]) > 5]
    never_fitted = summary["never_fitted"]["controllers"]["basal-bolus"]
    assert never_fitted["time_in_range_pct"] == pytest.approx(sum(unseen) / 60, abs=1e-3)
    assert "basal-bolus, never fitted" in shown.output
    assert "--seeds 2 --unannounced" in (folder / "o/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("controller", "more"),
    [("firmware", ["--board", "cpython"]), ("pid(target_mgdl=150)", []), ("mine.py:Basal", [])],
)
def test_the_replay_command_repeats_the_run_of_its_controller(command, folder, controller, more):
    scenario = load_scenario("realistic").unannounced()
    result = run_trial([controller], None, scenario, 1, [2], workers=1, traces=True)
    words = shlex.split(result.replay_command(result.patients[4].name, 2))
    command(*words[1:], *more, "--out", "o")
    rows = list(csv.DictReader((folder / "o/trace.csv").read_text().splitlines()))
    for column in ("cgm_mgdl", "insulin_u"):
        expected = result.traces[controller][column][4, 0]
        assert [float(row[column]) for row in rows] == expected.tolist()


def test_a_sweep_over_several_cohorts_with_traces(command, folder):
    cohorts = "--cohort cambridge --cohort kanderian --days 1 --glucose sensor --traces --out o"
    cohorts += " --controller firmware"
    shown = command("trial", "--sweep", "pid(target_mgdl=[100, 140])", *cohorts.split()).output
    summary = json.loads((folder / "o/summary.json").read_text())
    labels = ["firmware", "pid(target_mgdl=100)", "pid(target_mgdl=140)"]
    assert list(summary["controllers"]) == labels
    assert {body: each["patients"] for body, each in summary["by_body"].items()} == {
        "cambridge": 30,
        "medtronic": 10,
    }
    assert "firmware, medtronic" in shown
    assert f"{summary['best_trade_offs'][0]} *" in shown
    assert {path.name for path in (folder / "o").iterdir()} == set(summary["files"])
    assert "traces.parquet" in summary["files"]


@pytest.mark.parametrize(
    ("expect", "options", "status"),
    [
        ("min_time_in_range_pct = 1", [], 0),
        ("min_time_in_range_pct = 1\nmax_glucose_mgdl = 150", [], 1),
        ("max_glucose_mgdl = 150\nmax_step_u = 0", ["--no-expect"], 0),
    ],
)
def test_expectations_decide_the_status(command, folder, expect, options, status):
    meal = '[[meals]]\nat = "12:00"\ncarbs_g = 60'
    (folder / "s.toml").write_text(f"version = 1\n{meal}\n[expect]\n{expect}\n")
    shown = command("trial", "--scenario=s.toml", "--controller=pid", "--out=o", *options)
    assert shown.exit_code == status
    assert json.loads((folder / "o/summary.json").read_text())["passed"] == (not status)
    for text in (shown.output, (folder / "o/report.html").read_text("utf-8")):
        assert ("pid broke max_glucose_mgdl = 150 in " in text) == status


@pytest.mark.parametrize(
    ("expect", "status"), [("", 0), ("no_harm = false", 0), ("no_harm = true", 1)]
)
def test_harm_is_always_shown_and_fails_a_trial_that_forbids_it(command, folder, expect, status):
    overdose = 'faults = [{ kind = "manual_bolus", insulin_u = 30 }]'
    (folder / "s.toml").write_text(f"version = 1\n{overdose}\n[expect]\n{expect}\n")
    options = "--scenario=s.toml --controller=basal-bolus --patient=child-01 --out=o"
    shown = command("trial", *options.split())
    assert shown.exit_code == status
    warning = "basal-bolus did harm in 1 of 1 runs. Too low in 1: child-01 under seed 1 fell to"
    assert f"HARM: {warning}" in shown.output
    assert warning in (folder / "o/report.html").read_text("utf-8").partition("<figure>")[0]
    assert json.loads((folder / "o/summary.json").read_text())["harmed_runs"] == {"basal-bolus": 1}


@pytest.mark.parametrize(
    ("more", "status"),
    [("", 1), ("max_glucose_mgdl = 2000", 0), ("[[faults]]\nkind = 'partial_delivery'", 0)],
)
def test_a_trial_and_the_bench_agree_on_a_harmful_high(command, folder, more, status):
    meals = "extends = 'three-meals'\ndays = 2\nsensitivity = { factor = 0.2 }"
    (folder / "s.toml").write_text(f"version = 1\n{meals}\n[expect]\nno_harm = true\n{more}\n")
    who = "--controller=basal-bolus", "--patient=adult-01"
    assert command("trial", "--scenario=s.toml", *who).exit_code == status
    assert command("run", "s.toml", *who).exit_code == status


def test_weights_reach_every_firmware_of_a_sweep(command, folder):
    weights = Path(__file__).parents[1] / "released/7d0f088/weights.bin"
    options = ["--sweep=firmware(without=[[], ['table']])", "--patient=adult-01", "--days=1"]
    command("trial", *options, "--weights", weights, "--out=o")
    means = json.loads((folder / "o/summary.json").read_text())["controllers"]
    expected = run_trial(Firmware(weights, "table"), patients=["adult-01"], days=1)
    assert means["firmware(without=['table'])"] == expected.overall("firmware")


def test_the_name_of_an_export_reaches_no_result(command, folder):
    (folder / "Lovelace.csv").write_text("time,carbs_g\n2024-03-20 08:00,40\n")
    command("trial", "--scenario", "Lovelace.csv", "--patient", "adult-01", "--out", "o")
    written = "".join(path.read_text(encoding="utf-8") for path in (folder / "o").iterdir())
    assert "MEAL_LOG" in written
    assert "Lovelace" not in written


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            "--controller mine.py:Broken",
            r"ZeroDivisionError: division by zero \(mine.py, line 13\)",
        ),
        ("--controller mine.py:Absent", "defines no 'Absent'"),
        ("--controller pid --weights w.bin", "--weights needs"),
        ("--patient nobody", "unknown patient"),
        ("--controller pid --controller PID", "both called pid"),
        ("--sweep pid", "list the values to try"),
        ("--traces --dask scheduler", "share this machine's disk"),
        ("--days 0", "days"),
        ("--start-day 2", "needs a meal log"),
    ],
)
def test_bad_options_are_named(command, options, message):
    with pytest.raises(InputError, match=message):
        command("trial", "--workers=1", *options.split())


def test_a_policy_runs_beside_the_stock_firmware_and_its_failure_fails_the_trial(command, folder):
    policies = ["--policy", "mine.py:Basal", "--policy", "mine.py:Broken"]
    shown = command("trial", *policies, "--patient=adult-01", "--days=1", "--workers=1", "--out=o")
    summary = json.loads((folder / "o/summary.json").read_text())
    basal, broken, stock = summary["controllers"]
    assert (basal, stock) == ("firmware(policy='mine.py:Basal')", "firmware")
    assert len(set(summary["code_hashes"].values())) == 3
    assert shown.exit_code == 1
    assert [summary["policies"][name]["failed_steps"] for name in (basal, broken)] == [0, 288]
    assert "ZeroDivisionError: division by zero (mine.py, line 13)" in shown.output
    assert "--seed 1 --policy mine.py:Basal" in (folder / "o/report.html").read_text("utf-8")


def test_a_twin_gets_a_range_over_its_strengths_of_insulin(command, folder):
    people = "".join(
        f"[[twin.patient]]\nname = '{name}'\nstrength_mgdl_per_u = {strength}\n{TWIN_BODY}"
        "\nsaturating_u_per_h = 25\n"
        for name, strength in (("twin", 40), ("twin-weak", 20), ("twin-strong", 80))
    )
    (folder / "Lovelace").mkdir()
    (folder / "Lovelace/twin.toml").write_text(TWIN + people)
    options = ["--scenario=Lovelace/twin.toml", "--controller=recorded(bolus_factor=0.5)"]
    shown = command("trial", *options, "--controller=recorded", "--workers=1", "--out=o").output
    summary = json.loads((folder / "o/summary.json").read_text())
    rows = list(csv.DictReader((folder / "o/runs.csv").read_text().splitlines()))
    means = np.reshape([float(row["mean_mgdl"]) for row in rows], (2, 3))
    gaps, stated = means[0] - means[1], summary["differences"][0]["mean_mgdl"]
    assert [stated["low"], stated["high"]] == pytest.approx([gaps.min(), gaps.max()], abs=1e-3)
    spread = summary["range_over_insulin_strength"]["recorded"]["mean_mgdl"]
    assert spread == pytest.approx([means[1].min(), means[1].max()], abs=1e-3)
    written = "".join(path.read_text(encoding="utf-8") for path in (folder / "o").iterdir())
    assert "range over insulin's strength" in shown
    assert "confidence interval" not in written
    assert "Lovelace" not in written
    what_if = command(
        "trial", options[0], "--controller=recorded", options[1], "--workers=1"
    ).output
    assert "recorded(bolus_factor=0.5) minus recorded" in what_if
    with pytest.raises(InputError, match="brings its own patient"):
        command("trial", *options, "--cohort=builtin")
