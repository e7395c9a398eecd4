import pytest

from micropancreas.device.decision import Reason
from micropancreas.report.glossary import term
from micropancreas.scenario import load_scenario
from micropancreas_hil.bench.loop import run_scenario
from micropancreas_hil.bench.trace import ALARM_BITS, NO_ANSWER
from micropancreas_hil.board import open_board


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("announced", [True, False])
def test_a_report_is_laid_out_and_says_if_no_meal_was_announced(announced):
    scenario = load_scenario() if announced else load_scenario().unannounced()
    with open_board("cpython") as board:
        page = run_scenario(board, scenario).report().html()
    assert ("no meal announced" in page) != announced


def test_every_reason_and_alarm_is_explained():
    assert all(term("reason", name).meaning for name in (*Reason, NO_ANSWER))
    assert all(term("alarms", name).meaning for name in ALARM_BITS)


def test_another_firmwares_reason_goes_by_its_name():
    assert term("reason", "code_40") == ("Code 40", "")


def test_a_report_shows_targets_rescues_and_retractions(board):
    wrong = {"kind": "wrong_meal", "at": "09:30", "carbs_g": 90, "retract_after_minutes": 30}
    scenario = load_scenario().changed(
        exercise=[{"at": "15:00", "minutes": 60, "target_mgdl": 150}],
        rescue={"announced": True},
        faults=[wrong, {"kind": "manual_bolus", "at": "01:00", "insulin_u": 20}],
    )
    run = run_scenario(board, scenario)
    assert set(run.trace["target_mgdl"]) == {110, 150}
    assert run.trace["retracted_g"].sum() == 90
    page = run.report().html()
    assert all(f">{key}</text>" in page for key in ("Target", "For a low", "Taken back"))


def test_a_report_says_what_was_learned_of_a_wrong_setting(board):
    scenario = load_scenario("standard").changed(therapy={"basal_factor": 0.5})
    assert "the basal rate looks too low" in run_scenario(board, scenario).report().html()
