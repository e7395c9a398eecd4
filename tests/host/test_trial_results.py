import csv
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from micropancreas.adapters.gym import GlucoseEnv
from micropancreas.controllers import sweep
from micropancreas.errors import InputError
from micropancreas.metrics import metrics
from micropancreas.patients import load_cohort
from micropancreas.report.tables import Table
from micropancreas.scenario import load_scenario
from micropancreas.trial import parquet, run_trial

FEW = load_cohort("builtin")[::12]
SCHEDULED = load_scenario("realistic").changed(
    start="06:07", therapy={"carb_ratio_g_per_u": {"04:00": 14, "12:00": 22}}
)


@pytest.fixture(scope="module")
def mixed():
    cohorts = ["builtin", "cambridge", "kanderian"]
    return run_trial(["pid", "basal-bolus"], cohorts, days=1, seeds=2, traces=True)


@pytest.mark.parametrize(("glucose", "column"), [("true", "glucose_mgdl"), ("sensor", "cgm_mgdl")])
def test_day_and_night_figures_agree_with_the_traces(glucose, column):
    lost = SCHEDULED.changed(faults=[{"kind": "sensor_dropout", "at": "22:00", "minutes": 200}])
    result = run_trial("basal-bolus", FEW, lost, days=8, glucose=glucose, traces=True)
    run = {key: values[1, 0] for key, values in result.runs["basal-bolus"].items()}
    trace = result.traces["basal-bolus"][column][1, 0]
    night = (367 + 5 * np.arange(len(trace))) % 1440 < 360
    for prefix, part in (("", trace), ("day_", trace[~night]), ("night_", trace[night])):
        for key in ("time_in_range_pct", "below_70_pct", "above_180_pct", "mean_mgdl", "cv_pct"):
            assert run[prefix + key] == pytest.approx(metrics(part)[key], abs=1e-9)
    assert run["daily_low_mgdl"] == pytest.approx(np.nanmin(trace.reshape(8, -1), axis=1).mean())
    true_mgdl = result.traces["basal-bolus"]["glucose_mgdl"]
    assert (result.true_runs("basal-bolus", "lowest_mgdl") == true_mgdl.min(axis=2)).all()


def test_a_sensor_with_no_readings_gives_no_figure(tmp_path):
    standard, dropout = load_scenario("standard"), {"kind": "sensor_dropout"}
    nightly = standard.changed(faults=[dropout | {"minutes": 400}])
    result = run_trial(["pid", "basal-bolus"], FEW, nightly, days=1, glucose="sensor")
    assert result.statistics("pid", "night_mean_mgdl").patients == 0
    assert not re.search(r"\bnan\b", result.write(tmp_path).read_text("utf-8"))
    with pytest.raises(InputError, match="no reading at all"):
        run_trial("pid", FEW, standard.changed(faults=[dropout]), days=1, glucose="sensor")


def test_the_exported_statistics_are_those_of_the_runs_by_body_and_age(mixed, tmp_path):
    mixed.write(tmp_path)
    runs, stated = (pd.read_csv(tmp_path / name) for name in ("runs.csv", "statistics.csv"))
    assert runs.to_numpy().tolist() == list(mixed.rows())
    stated = stated.set_index(["controller", "division", "group", "period", "metric"])
    by_patient = runs.query("controller == 'pid'").groupby("patient").night_mean_mgdl.mean()
    for division, group, prefix in (("body", "medtronic", "kanderian"), ("all", "all", "")):
        expected = by_patient[by_patient.index.str.startswith(prefix)].describe().tolist()
        found = stated.loc["pid", division, group, "night", "mean_mgdl"].tolist()
        assert found == pytest.approx(expected, abs=1e-3)
    children = sum(patient.group == "child" for patient in mixed.patients)
    assert stated.loc["pid", "age", "child", "all", "gri"].patients == children

    cambridge = mixed.statistics("pid", patients=mixed.groups("body")["cambridge"])
    cell = f"{cambridge.mean:.1f} ± {cambridge.sd:.1f}"
    assert f"(30) | pid | {cell} |" in (tmp_path / "tables.md").read_text("utf-8")
    assert cell.replace("±", r"$\pm$") in (tmp_path / "tables.tex").read_text("utf-8")
    assert cell in (tmp_path / "report.html").read_text("utf-8").partition("By body model")[2]


def test_a_patient_fares_the_same_in_a_trial_of_several_cohorts(mixed):
    alone = run_trial("pid", "kanderian", days=1, seeds=2).overall("pid")
    assert mixed.summary()["by_body"]["medtronic"]["controllers"]["pid"] == alone


def test_text_stays_text_in_every_table(tmp_path):
    table = Table(["a_b", "50%"], [["[x](y) | <b> _z_", r"1 \input{x} & $"]], "#1")
    assert table.markdown().splitlines()[-1] == r"| \[x\](y) \| \<b\> \_z\_ | 1 \\input{x} \& \$ |"
    assert r"{[}x{]}(y) $|$ $<$b$>$ \_z\_ & 1 \textbackslash{}input\{x\} \& \$ \\" in table.latex()
    run_trial({'=1,"nan%d"': "pid"}, FEW, days=1).write(tmp_path)
    for name in ("runs.csv", "statistics.csv"):
        assert list(csv.reader((tmp_path / name).read_text().splitlines()))[1][0] == '\'=1,"nan%d"'


def test_a_long_latex_table_is_cut_to_fit_its_pages_and_loses_no_row():
    latex = Table(["n"], [[f"row{n}"] for n in range(80)]).latex()
    assert latex.count(r"\begin{table}") == latex.count(r"\end{tabular}}") == 3
    assert re.findall(r"row(\d+)", latex) == [str(n) for n in range(80)]


def test_statistics_leave_out_the_patients_who_have_no_figure():
    result = run_trial("pid", days=1)
    values = result.runs["pid"]["mean_mgdl"]
    values[:4] = np.nan
    expected = pd.Series(values[:, 0]).describe().tolist()
    assert list(result.statistics("pid", "mean_mgdl")) == pytest.approx(expected)


def test_the_best_trade_offs_are_those_that_nothing_beats_on_both_counts():
    result = run_trial(sweep("pid", target_mgdl=[80, 110, 170], meal_share=[0, 1]), FEW, days=2)
    points = {
        label: (figures["time_in_range_pct"], figures["below_70_pct"])
        for label, figures in result.summary()["controllers"].items()
    }
    beaten = {
        label
        for label, own in points.items()
        for other in points.values()
        if other != own and other[0] >= own[0] and other[1] <= own[1]
    }
    assert beaten
    assert set(result.best_trade_offs) == points.keys() - beaten


def test_the_worst_weeks_are_the_worst_of_all_and_each_of_another_patient():
    patients = load_cohort("builtin")[::5]
    result = run_trial("pid", patients, "realistic", 14, 2, weekly=True, traces=True)
    risks = result.weeks["pid"]["gri"]
    worst = np.argsort(-risks.max(axis=(1, 2)))[:3]
    assert [week.patient for week in result.worst_weeks["pid"]] == [patients[i].name for i in worst]
    first = result.worst_weeks["pid"][0]
    assert risks[worst[0], first.seed - 1, first.number - 1] == risks.max()
    lived = result.traces["pid"]["glucose_mgdl"][worst[0], first.seed - 1].reshape(2, -1)
    assert np.array_equal(first.trace[0], lived[first.number - 1])


def test_parquet_holds_every_step_in_order_with_its_settings_and_reward(tmp_path):
    path = tmp_path / "steps.parquet"
    result = run_trial(["firmware", "pid"], FEW, SCHEDULED, 8, [5, 2], traces=True, parquet=path)
    assert [*tmp_path.iterdir()] == [path]
    steps = pd.read_parquet(path)
    for label, columns in result.traces.items():
        for name, values in columns.items():
            np.testing.assert_equal(steps[steps.controller == label][name].values, values.ravel())
    assert steps[steps.controller == "pid"].reason.isna().all()
    run = steps[(steps.controller == "pid") & (steps.patient == FEW[1].name) & (steps.seed == 2)]
    assert run.minute.tolist() == list(range(0, 8 * 1440, 5))
    assert run["last"].tolist() == [False] * (len(run) - 1) + [True]
    therapy = SCHEDULED.therapy_for(FEW[1], 2)
    ratios = [therapy.at(367 + minute).carb_ratio_g_per_u for minute in run.minute]
    assert run.carb_ratio_g_per_u.tolist() == ratios
    assert set(run.total_daily_u) == {therapy.total_daily_u}


def test_a_parquet_run_is_the_gymnasium_episode_of_the_same_actions(tmp_path):
    env = GlucoseEnv("adult-01", days=1)
    seed = env.reset(seed=1)[1]["seed"]
    run_trial("pid", patients=["adult-01"], days=1, seeds=[seed], parquet=tmp_path / "x")
    steps = pd.read_parquet(tmp_path / "x")
    assert [env.step([dose_u])[1] for dose_u in steps.asked_u] == pytest.approx(steps.reward.values)


def test_memory_does_not_grow_with_the_days_in_a_parquet_file(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_PER_GROUP", 5000)

    def peak_bytes(days):
        tracemalloc.start()
        run_trial("basal-bolus", FEW, days=days, workers=1, parquet=tmp_path / "x")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)
    assert peak_bytes(280) < 1.2 * peak_bytes(28)
