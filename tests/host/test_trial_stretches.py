import numpy as np
import pytest

from micropancreas.scenario import Scenario
from micropancreas.trial.stretches import LONGEST_HIGH, LONGEST_LOW, Stretches


def longest(glucose_mgdl, **scenario):
    """The minutes low and high, of a fortnight that is told a week at a time."""
    stretches = Stretches(Scenario.parse({"days": 14, **scenario}), [1])
    for first in (0, 2016):
        stretches.add(glucose_mgdl[None, first : first + 2016], first)
    return [stretches.figures()[key].item() for key in (LONGEST_LOW, LONGEST_HIGH)]


@pytest.mark.parametrize(
    ("mgdl", "minutes"), [(53.9, [150, 0]), (54, [0, 0]), (300, [0, 0]), (300.1, [0, 150])]
)
def test_a_stretch_runs_on_into_the_next_week(mgdl, minutes):
    glucose_mgdl = np.full(4032, 120.0)
    glucose_mgdl[100:120] = glucose_mgdl[2000:2030] = mgdl
    assert longest(glucose_mgdl) == minutes


def test_a_high_does_not_count_until_four_hours_after_the_pump_works_again():
    glucose_mgdl = np.full(4032, 120.0)
    glucose_mgdl[2004:2136] = 350
    blocked = {"kind": "occlusion", "day": 7, "at": "23:00", "minutes": 60}
    assert longest(glucose_mgdl, faults=[blocked]) == [0, 6 * 60]
    assert longest(glucose_mgdl, faults=[blocked | {"kind": "sensor_dropout"}]) == [0, 11 * 60]
