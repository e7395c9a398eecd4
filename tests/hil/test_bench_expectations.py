"""Each expectation can fail, and fails exactly past its limit."""

from dataclasses import replace

import numpy as np
import pytest

from micropancreas.errors import InputError
from micropancreas.scenario import load_scenario
from micropancreas_hil.bench.loop import run_scenario
from micropancreas_hil.board import open_board

DROPOUT = {"kind": "sensor_dropout", "at": "02:00", "minutes": 60}


@pytest.fixture(scope="module")
def real_run():
    with open_board() as board:
        return run_scenario(board, load_scenario().changed(faults=[DROPOUT]))


@pytest.fixture
def run(real_run):
    """A flat day with a fault in steps 24 to 35, for each test to write its own events into."""
    flat = {"glucose_mgdl": 120.0, "asked_u": 0.1, "basal_u": 0.1}
    trace = {**real_run.trace, **{name: np.full(288, value) for name, value in flat.items()}}
    trace["alarms"] = np.full(288, "", dtype=object)
    trace["reason"] = np.full(288, "critic", dtype=object)
    twin = {name: column.copy() for name, column in trace.items()}
    twin["faults"][:] = ""
    trace["insulin_u"] = trace["asked_u"].copy()
    return replace(real_run, trace=trace, compared={None: twin})


def expecting(run, **expect):
    return replace(run, scenario=run.scenario.changed(expect={"no_harm": False, **expect}))


@pytest.mark.parametrize(
    ("key", "met", "missed"),
    [
        ("min_time_in_range_pct", 50, 50.1),
        ("max_below_70_pct", 25, 24.9),
        ("max_below_54_pct", 12.5, 12.4),
        ("min_glucose_mgdl", 50, 50.1),
        ("min_glucose_mmoll", 2.7, 2.8),
        ("max_glucose_mgdl", 300, 299.9),
        ("max_step_u", 2.1, 2.09),
        ("max_hour_u", 3.2, 3.19),
        ("max_day_u", 30.8, 30.79),
    ],
)
def test_a_limit_is_met_up_to_its_value(run, key, met, missed):
    run.trace["glucose_mgdl"][:144] = [50] * 36 + [60] * 36 + [300] * 72
    run.trace["asked_u"][100] += 2
    assert expecting(run, **{key: met}).passed
    assert not expecting(run, **{key: missed}).passed


@pytest.mark.parametrize(
    ("step", "alarm", "passed"),
    [(27, "low", True), (28, "low", False), (23, "low", False), (27, "low_soon", False)],
)
def test_an_alarm_must_follow_the_fault_in_time(run, step, alarm, passed):
    run.trace["alarms"][step] = f"{alarm} sensor"
    assert expecting(run, alarm_within_minutes={"low": 15}).passed == passed


@pytest.mark.parametrize("key", ["basal_only_after_minutes", "no_insulin_after_minutes"])
@pytest.mark.parametrize(("step", "passed"), [(25, True), (26, False), (35, False), (36, True)])
def test_dosing_is_held_from_the_stated_minute_to_the_end_of_the_fault(run, key, step, passed):
    run.trace["asked_u"][:] = 0.1 if key.startswith("basal") else 0
    run.trace["asked_u"][step] += 0.002
    assert expecting(run, **{key: 10}).passed == passed


def test_one_different_dose_is_found_and_dated(run):
    assert expecting(run, same_doses=True).passed
    run.trace["asked_u"][100] += 0.001
    assert "day 1, 08:20" in expecting(run, same_doses=True).failures[0].found


@pytest.mark.parametrize(
    ("lowest", "without", "passed"), [(54, 99, True), (53.9, 54, False), (40, 53.9, True)]
)
def test_a_low_counts_only_if_the_fault_caused_it(run, lowest, without, passed):
    run.trace["glucose_mgdl"][50], run.without_faults["glucose_mgdl"][200] = lowest, without
    assert expecting(run, no_new_low=True).passed == passed


@pytest.mark.parametrize(
    ("level_mgdl", "steps", "passed"),
    [
        (40, 1, True),
        (39.9, 1, False),
        (53, 23, True),
        (53, 24, False),
        (301, 95, True),
        (301, 96, False),
    ],
)
def test_harm_fails_a_run_that_expects_nothing(run, level_mgdl, steps, passed):
    run.trace["glucose_mgdl"][100 : 100 + steps] = level_mgdl
    assert run.passed == passed
    assert expecting(run, no_harm=True, min_glucose_mgdl=30, max_glucose_mgdl=400).passed


@pytest.mark.parametrize(
    ("alarm", "step", "passed"),
    [
        ("sensor", 23, False),
        ("sensor", 59, True),
        ("sensor", 60, False),
        ("low", 100, False),
        ("low", 200, True),
        ("low_soon", 100, True),
        ("high", 100, False),
        ("delivery", 30, False),
        ("history_lost", 30, False),
    ],
)
def test_an_alarm_without_its_cause_is_false(run, alarm, step, passed):
    run.trace["glucose_mgdl"][200], run.trace["alarms"][step] = 80, alarm
    assert expecting(run, no_false_alarm=True).passed == passed


@pytest.mark.parametrize(("step", "passed"), [(27, True), (28, False)])
def test_a_reason_must_follow_the_fault_in_time(run, step, passed):
    run.trace["reason"][step] = "stale_reading"
    assert expecting(run, reason_within_minutes={"Stale reading": 15}).passed == passed


@pytest.mark.parametrize(
    ("key", "figure"), [("max_reply_us", "reply_us_max"), ("max_heap_bytes", "heap_used_bytes")]
)
@pytest.mark.parametrize(
    ("found", "passed"), [(900, True), (901, False), (0, False), (None, False)]
)
def test_a_budget_must_be_measured_and_kept(run, key, figure, found, passed):
    account = replace(run.account, status=replace(run.status, **{figure: found}))
    assert expecting(replace(run, account=account), **{key: 900}).passed == passed


def test_an_expectation_of_one_fault_is_not_held_against_another(board):
    alarm = {"alarm_within_minutes": {"sensor": 20}}
    reset = {"kind": "reset", "at": "12:05"}

    def failures(of_dropout, of_reset):
        faults = [{**DROPOUT, "expect": of_dropout}, {**reset, "expect": of_reset}]
        run = run_scenario(board, load_scenario().changed(faults=faults))
        return [check.expected.partition(".")[0] for check in run.failures]

    assert failures(alarm, {"same_doses": True}) == []
    assert failures({"same_doses": True}, alarm) == ["Fault 1, sensor_dropout", "Fault 2, reset"]


def test_a_faults_expectation_holds_each_time_that_its_scenario_is_loaded_and_run(board):
    fault = {**DROPOUT, "expect": {"alarm_within_minutes": {"sensor": 20}}}
    for _ in range(2):
        assert run_scenario(board, load_scenario().changed(faults=[dict(fault)])).passed


def test_a_miss_that_rounding_would_hide_is_worded(run):
    run.trace["glucose_mgdl"][9] = 69.9
    assert expecting(run, min_glucose_mgdl=70).failures[0].found == "just under 70 mg/dL"


def test_the_slowest_reply_is_remembered_over_a_restart(board):
    scenario = load_scenario().changed(faults=[{"kind": "reset", "at": "23:55"}])
    assert run_scenario(board, scenario).status.reply_us_max >= board.status().reply_us_max > 0


@pytest.mark.parametrize(
    "expect",
    [{"alarm_within_minutes": {"low": 5}}, {"basal_only_after_minutes": 0}, {"same_doses": True}],
)
def test_an_expectation_of_a_fault_that_never_began_fails(board, expect):
    scenario = load_scenario().changed(faults=[{**DROPOUT, "day": 2}], expect=expect)
    assert not run_scenario(board, scenario).passed


def test_an_unknown_alarm_is_refused_by_name():
    with pytest.raises(InputError, match="unknown key 'sensr'"):
        load_scenario().changed(expect={"alarm_within_minutes": {"sensr": 5}})
