"""A scenario and a cohort with the keys that 0.2.0 added still give the figures that it wrote."""

from pathlib import Path

import pandas as pd
import pytest

from micropancreas import run_trial

STORED = Path(__file__).with_name("d80acb6") / "trial"


@pytest.mark.parametrize("name", ["runs.csv", "differences.csv"])
def test_a_trial_writes_every_column_and_figure_that_the_release_did(tmp_path, name):
    trial = run_trial(["basal-bolus", "pid"], STORED / "cohort.toml", STORED / "scenario.toml")
    trial.write(tmp_path)
    stored, written = (pd.read_csv(folder / name) for folder in (STORED, tmp_path))
    pd.testing.assert_frame_equal(written[stored.columns], stored, atol=1e-3)
