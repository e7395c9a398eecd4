"""The share of the `faults` benchmark that needs no board: all 30 patients, on several seeds."""

import numpy as np
import pytest

from micropancreas.targets import VERY_LOW_MGDL
from micropancreas_tools.benchmarks.faults import CASES, WELL_CLEAR_MGDL, lowest_of, needs_board

# The target is none. Where it is missed, by how much is held: weeks of 150, and the lowest mg/dL.
MISSES = {
    "Sensor stuck at 250 all night": (1, 47),
    "Sensor jittering at 250 ± 3 all night": (1, 47),
    "Sensor frozen, 4 h": (3, 38),
    "Sensor frozen with jitter of ± 3, 4 h": (1, 46),
    "Sensor stuck at 110, 4 h": (1, 45),
    "Drift to +30 over 8 h": (1, 50),
    "Occlusion, 2 h": (11, 8),
}


@pytest.fixture(scope="module")
def clear():
    return lowest_of(None) > WELL_CLEAR_MGDL


@pytest.mark.parametrize("case", [case for case in CASES if not needs_board(case)])
def test_a_single_fault_takes_no_more_patients_below_54_than_is_published(clear, case):
    most_weeks, least_mgdl = MISSES.get(case, (0, VERY_LOW_MGDL))
    lowest_mgdl = lowest_of(case)[clear]
    assert np.count_nonzero(lowest_mgdl < VERY_LOW_MGDL) <= most_weeks
    assert lowest_mgdl.min() >= least_mgdl
