"""A smoke test: the real package is slow. On first use it is fetched, with Node."""

from dataclasses import replace

import numpy as np
import pytest

from micropancreas import Therapy, run_trial
from micropancreas.controllers.oref0 import Oref0
from micropancreas.errors import InputError, MicropancreasError

THERAPY = Therapy(1.2, 10, 40, 50, 75)


def doses_u(readings_mgdl, therapy=THERAPY, **parameters):
    controller, doses = Oref0([therapy], **parameters), [np.zeros(1)]
    for step, mgdl in enumerate(readings_mgdl):
        doses.append(controller.step(5 * step, np.array([mgdl]), np.zeros(1), doses[-1]))
    return np.concatenate(doses[1:])


def test_a_day_is_controlled_and_the_shortcuts_change_no_dose():
    variants = ["oref0", "oref0(shortcuts=False)"]
    trial = run_trial(variants, patients=["adult-02"], days=1, workers=1, traces=True)
    usual, slow = (trial.traces[each]["asked_u"].ravel().tolist() for each in variants)
    assert usual == slow
    assert trial.overall("oref0")["time_in_range_pct"] > 80


def test_autosens_gives_more_after_hours_in_which_insulin_did_little():
    stubborn = 160 + 4.0 * np.sin(np.arange(110))
    assert doses_u(stubborn).sum() > doses_u(stubborn, autosens=False).sum()


def test_a_correction_factor_stronger_than_the_rule_is_not_believed():
    high, strong = [200.0, 203.0, 201.0], replace(THERAPY, correction_mgdl_per_u=12)
    by_rule = doses_u(high * 8, replace(THERAPY, correction_mgdl_per_u=36)).sum()
    assert doses_u(high * 8, strong).sum() == by_rule
    assert doses_u(high * 8, strong, least_rule_mgdl=0).sum() > by_rule


def test_a_rise_gets_microboluses_and_more_as_an_unannounced_meal():
    rise = 110 + 6.0 * np.arange(24)
    usual, temps_only = doses_u(rise), doses_u(rise, microboluses=False)
    assert usual.max() > 0.4 > temps_only.max() > 0.1
    assert usual.sum() > doses_u(rise, unannounced_meals=False).sum()


def test_a_low_stops_insulin_and_without_readings_the_schedule_returns():
    doses = doses_u([90, 80, 70, 60, *[np.nan] * 30])
    assert (doses[3], doses[-1]) == (0, pytest.approx(0.1))


def test_it_does_not_act_on_old_readings_and_heeds_a_temporary_target():
    def total_u(**told):
        controller, doses = Oref0([THERAPY]), [np.zeros(1)]
        for step in range(12):
            seen = np.array([170.0 + step % 3]), np.zeros(1), doses[-1]
            doses.append(controller.step(5 * step, *seen, **told))
        return sum(doses).item()

    assert total_u(reading_age_s=1200) == pytest.approx(THERAPY.basal_u_per_h)
    assert total_u(target_mgdl=160) < total_u() - 0.5


def test_a_bad_parameter_and_a_dead_node_are_named():
    with pytest.raises(InputError, match="autosens must be True or False"):
        Oref0([THERAPY], autosens="no")
    controller = Oref0([THERAPY])
    controller._node.kill()
    with pytest.raises(MicropancreasError, match="Node stopped"):
        controller.step(0, *np.zeros((3, 1)))
