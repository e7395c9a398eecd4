import numpy as np
import pytest

from micropancreas import InputError, Therapy
from micropancreas.methods.esn import Episodes, EsnMpc, Learner, Plan, Reservoir, Settings
from micropancreas.methods.esn.ensemble import NETWORKS, Ensemble, matrices
from micropancreas.methods.esn.planner import BOLUSES, Planner
from micropancreas.methods.esn.plans_report import add_trial_plan
from micropancreas.patients import find_patient
from micropancreas.report import Report
from micropancreas.sim import Simulation
from micropancreas.trial import run_trial

THERAPY = Therapy(1.2, 10, 35, 50, 80)
PATIENT = find_patient("adult-01")


def risk(glucose_mgdl):
    return 10 * (1.509 * (np.log(glucose_mgdl) ** 1.084 - 5.381)) ** 2


def dense_terms(ensemble, network, boluses, carbs_g):
    """The paper's equations with whole matrices: [x, u, 1] after each step."""
    matrix, leak = matrices(ensemble.ring)[network], ensemble.reservoir.leak
    state, rows = np.zeros(len(matrix)), []
    for inputs in np.column_stack([boluses, carbs_g]) / 80:
        heard = inputs @ ensemble.input_weights[..., network] + matrix @ state
        state = (1 - leak) * state + leak * np.tanh(heard)
        rows.append([*state, *inputs, 1])
    return np.array(rows)


@pytest.mark.parametrize("units", [9, 32])
def test_fit_and_forecast_follow_the_papers_equations(units):
    random = np.random.default_rng(0)
    boluses, carbs_g = random.uniform(0, 80, (2, 300)) * (random.random((2, 300)) < 0.1)
    glucose_mgdl = 140 + np.convolve(carbs_g - boluses, 0.95 ** np.arange(60))[:300]
    glucose_mgdl[50:70] = np.nan
    ensemble = Ensemble(1, len(BOLUSES), Reservoir(units=units, ridge=0.1), seed=3)
    for step, seen in enumerate(np.column_stack([boluses, carbs_g, glucose_mgdl])):
        ensemble.observe(*seen[:, None])
        if step % 100 == 99:
            ensemble.fit()
    [forecasts] = ensemble.forecast(BOLUSES, np.array([30.0]), 48)

    read = np.isfinite(glucose_mgdl)
    for network in range(NETWORKS):
        terms = dense_terms(ensemble, network, boluses, carbs_g)[read]
        gram = terms.T @ terms + 0.1 * np.eye(units + 3)
        readout = np.linalg.solve(gram, terms.T @ (glucose_mgdl[read] - 140))
        for plan, bolus in enumerate(BOLUSES):
            ahead = [*boluses, bolus, *[0] * 47], [*carbs_g, 30, *[0] * 47]
            expected = 140 + dense_terms(ensemble, network, *ahead)[300:] @ readout
            assert forecasts[plan, network] == pytest.approx(expected, abs=0.05)


def test_each_reservoir_has_the_spectral_radius_asked_for():
    ensemble = Ensemble(1, 1, Reservoir(spectral_radius=0.8), seed=1)
    assert np.abs(np.linalg.eigvals(matrices(ensemble.ring))).max(axis=1) == pytest.approx(0.8)


def test_the_risk_margin_is_the_mean_risk_less_the_risk_of_the_mean():
    plan = Plan(0.1, np.array([0, 0.5]), 1, np.array([[[60.0], [160]], [[150], [150]]]))
    assert plan.risk_margin == pytest.approx([(risk(60) + risk(160)) / 2 - risk(110), 0], rel=1e-3)
    assert plan.spread_mgdl.ravel().tolist() == [50, 0]
    assert plan.insulin_u == 0.6


@pytest.mark.parametrize(("uncertainty", "chosen"), [(True, 0), (False, 1)])
def test_uncertainty_avoids_a_plan_on_which_the_networks_disagree(uncertainty, chosen):
    planner = Planner(1, Settings(uncertainty=uncertainty), seed=1)
    forecasts = np.array([[[[150.0], [150]], [[50], [170]]]])
    planner.ensemble.forecast = lambda *_: forecasts
    assert planner.choose(np.zeros(1))[0] == [chosen]


@pytest.mark.parametrize(
    ("glucose_mgdl", "completed"), [(19.9, False), (20, True), (600, True), (600.1, False)]
)
def test_an_episode_ends_below_20_or_above_600(glucose_mgdl, completed):
    day = np.full((1, 1, 288), 100.0)
    day[..., 23] = glucose_mgdl
    episodes = Episodes.cut(day)
    assert (episodes.completed.item(), episodes.hours.item()) == (completed, 24 if completed else 2)


def test_completion_counts_thirty_episodes_and_time_in_range_ten_completed_ones():
    days = np.full((2, 40, 288), 200.0)
    days[0, :10] = days[1] = 10
    days[0, 28:37] = 100
    days[0, 37, 100] = days[0, 38:, 250] = 10
    scores = Episodes.cut(days).scores()
    assert scores["completed_pct"] == pytest.approx([90, 0])
    assert scores["time_in_range_pct"] == pytest.approx([90, np.nan], nan_ok=True)
    assert scores["ended_low_at_night_pct"] == pytest.approx([100 * 2 / 30, 0])
    assert scores["nights_below_70_pct"] == pytest.approx([100 * 2 / 29, np.nan], nan_ok=True)


def test_the_ensemble_learns_to_beat_its_first_day_whoever_shares_its_batch():
    learners = [Learner([PATIENT]), Learner([PATIENT, find_patient("child-01")])]
    for seed in range(1, 16):
        for learner in learners:
            learner.play(seed)
    alone, together = (learner.episodes for learner in learners)
    np.testing.assert_array_equal(alone.glucose_mgdl[0], together.glucose_mgdl[0])
    [mean_mgdl] = alone.metric("mean_mgdl")
    assert 80 < mean_mgdl[-5:].mean() < mean_mgdl[0] - 30


@pytest.mark.parametrize(("cautious_days", "within"), [(7, True), (0, False)])
def test_a_cautious_learner_gives_no_more_than_the_carb_ratio_allows(cautious_days, within):
    controller = EsnMpc(THERAPY, cautious_days=cautious_days, guard=False)
    random, delivered_u, extra_u = np.random.default_rng(1), 0, 0
    for step in range(288):
        carbs_g = 20 if step == 3 else 0
        delivered_u = controller.step(
            5 * step, random.normal(300, 30), carbs_g, delivered_u
        ).insulin_u
        extra_u += delivered_u - 0.1
    assert (extra_u <= 20 / 10) == within


def test_the_guard_keeps_a_sensitive_patient_from_hours_of_severe_lows():
    controllers = {"guarded": "esn-mpc", "bare": "esn-mpc(guard=False)"}
    result = run_trial(controllers, patients=["child-07"], days=5, workers=1)
    guarded, bare = (result.overall(name)["below_54_pct"] for name in controllers)
    assert guarded < 5 < 15 < bare


@pytest.mark.parametrize("told", [{"glucose_mgdl": 60}, {"user_suspended": True}])
def test_nothing_is_given_in_a_low_or_a_suspend(told):
    assert EsnMpc(THERAPY).step(0, **{"glucose_mgdl": 150, **told}).insulin_u == 0


def test_without_a_report_the_last_dose_counts_as_given():
    told, untold = EsnMpc(THERAPY), EsnMpc(THERAPY)
    delivered_u = 0
    for step in range(60):
        seen = 5 * step, 200 + 40 * np.sin(step / 5), 60 * (step == 20)
        plan = told.step(*seen, delivered_u)
        delivered_u = plan.insulin_u
        assert np.array_equal(untold.step(*seen).ensemble_mgdl, plan.ensemble_mgdl)


def test_a_missing_reading_is_skipped():
    controller = EsnMpc(THERAPY)
    plans = [controller.step(5 * step, None if step % 2 else 200, 0, 0.1) for step in range(14)]
    assert plans[-1].forecast_mgdl[0] == pytest.approx(200, abs=0.1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda controller: controller.step(10, 100), "expected minute 5"),
        (lambda controller: controller.step(5, 100, carbs_g=-1), "carbs_g"),
        (lambda _: EsnMpc(THERAPY, cautious_days=-1), "cautious_days"),
        (lambda _: EsnMpc(THERAPY, guard="no"), "guard must be True or False"),
        (lambda _: Settings(horizon_steps=0), "horizon_steps"),
        (lambda _: Reservoir(units=8), "units"),
        (lambda _: Reservoir(ridge=0), "ridge"),
    ],
)
def test_bad_input_is_named(call, cause):
    controller = EsnMpc(THERAPY)
    controller.step(0, 100)
    with pytest.raises(InputError, match=cause):
        call(controller)


def test_a_trial_runs_it_by_name_and_its_report_draws_a_decision():
    result = run_trial(["esn-mpc"], [PATIENT], "standard", days=2, seeds=[4], traces=True)
    simulation = Simulation([PATIENT], "standard", 4)
    controller = EsnMpc(PATIENT.therapy, seed=4)
    for glucose_mgdl in result.traces["esn-mpc"]["glucose_mgdl"][0, 0]:
        assert simulation.glucose_mgdl[0] == pytest.approx(glucose_mgdl)
        seen = simulation.cgm_mgdl[0], simulation.announced_g[0], simulation.delivered_u[0]
        simulation.step(controller.step(simulation.minute, *seen).insulin_u)
    report = Report("Trial")
    add_trial_plan(report, result)
    assert report.html().count(">margin ") == len(BOLUSES)
    assert report.html().count(" U, chosen") == 1
