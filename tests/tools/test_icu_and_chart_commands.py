import csv
import json

import numpy as np
import pytest

from micropancreas.errors import InputError
from micropancreas.methods.icu import Infusions, read_stay
from micropancreas.methods.icu.equations import infusion_inputs

HEADER = "minute,glucose_mgdl,insulin_u_per_h,dextrose_g_per_h,weight_kg\n"
STAY = HEADER + "0,180,2,9,75\n60,150,,,\n90,,0,,\n120,190,,4.5,\n"


def write(path, text):
    path.write_text(text)
    return path


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    "text",
    [
        STAY,
        HEADER + "1120,190,,4.5,\n1000,180,2,9,75\n1090,,0,,\n1060,150,,,\n",
        "Bed 4\nMinute;Glucose (mmol/L);Insulin (U/h);Dextrose (g/h);Weight (kg)\n"
        "0;9,99;2;9;75\n\n60;8,33;;;\n90;;0;;\n120;10,55;;4,5;\n",
    ],
)
def test_stays_read_alike_and_rates_hold_until_replaced(tmp_path, text):
    stay = read_stay(write(tmp_path / "stay.csv", text))
    assert list(stay.reading_minutes) == [0, 60, 120]
    assert stay.readings_mgdl == pytest.approx([180, 150, 190], abs=0.1)
    assert stay.infusions.at(np.array([89, 90, 120])).tolist() == [[2, 0, 0], [9, 9, 4.5]]
    assert stay.weight_kg == 75


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (STAY + "130,high,,,\n", [], "line 6: glucose is not a number"),
        (STAY + "130,5.5,,,\n", [], "line 6: glucose is not from 10"),
        (STAY + "130,,-1,,\n", [], "line 6: insulin is not from 0"),
        (STAY + ",100,,,\n", [], "line 6: minute is blank"),
        (STAY + "259201,100,,,\n", [], "limit of 180 days"),
        (STAY.replace(",75", ","), [], "--weight-kg"),
        (STAY.replace("dextrose_g", "dextrose_ml"), [], "dextrose"),
        (HEADER + "0,,1,1,70\n", [], "no glucose readings"),
        (HEADER, [], "no rows"),
        (STAY, ["--plan", -1, 5], "insulin_u_per_h must be from 0"),
        (STAY, ["--plan", "nan", 5], "--plan takes two numbers"),
        (STAY, ["--hours", 0.001], "must last a minute"),
        (STAY, ["--particles", 99], "particles must be"),
        (STAY, ["--hours", 49], "at most 48 hours"),
    ],
)
def test_a_bad_stay_names_its_cause_and_writes_nothing(command, tmp_path, text, options, cause):
    with pytest.raises(InputError, match=cause):
        command("icu", write(tmp_path / "stay.csv", text), *options, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_icu_reports_its_baselines_and_each_plan(command, tmp_path):
    stay = write(tmp_path / "stay.csv", STAY)
    plan = write(tmp_path / "plan.csv", "minute,insulin_u_per_h,dextrose_g_per_h\n30,3,\n")
    result = command("icu", stay, "--plan", 1, 5, "--plan-file", plan, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["baseline_rmse_mgdl"] == pytest.approx(1250**0.5)
    errors = [
        float(row["particle_filter_mgdl"]) - float(row["glucose_mgdl"])
        for row in rows(tmp_path / "readings.csv")
    ]
    assert summary["rmse_mgdl"] == pytest.approx(np.sqrt(np.mean(np.square(errors))), abs=0.01)
    assert summary["coverage_95_pct"] in (0, 50, 100)
    assert len({row["plan"] for row in rows(tmp_path / "forecasts.csv")}) == 3
    assert float(rows(tmp_path / "paths.csv")[0]["P1_mean"]) < 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in page, result.stdout:
        assert "not recommend a dose" in text
        assert "Open loop plus last residual" in text
        assert "1 U/h, 5 g/h" in text


def test_one_reading_gives_a_forecast_and_no_score(command, tmp_path):
    command("icu", write(tmp_path / "stay.csv", HEADER + "0,180,2,9,75\n"), "--out", tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["rmse_mgdl"] is None
    assert float(rows(tmp_path / "forecasts.csv")[0]["glucose_mgdl"]) == pytest.approx(180, abs=2)


def test_chart_reports_the_coming_days_and_what_it_left_out(command, tmp_path):
    lines = [f"2024-03-{day:02},8:00,120,{6 if day < 18 else 9}\n" for day in range(1, 19)]
    text = "date,time,glucose_mgdl,insulin_u\n" + "".join(lines) + "2024-03-18,12:00,,lots\n"
    result = command("chart", write(tmp_path / "log.csv", text), "--days", 2, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["mae_u"] == summary["baseline_mae_u"] == 3 / 24
    assert summary["left_out"] == {"insulin is not a number": 1}
    chart = rows(tmp_path / "chart.csv")
    assert len(chart) == 8
    assert list(chart[0].values())[:3] == ["2024-03-19", "Breakfast", "6"]
    assert rows(tmp_path / "backtest.csv")[-4]["actual_u"] == "9"
    for text in (tmp_path / "report.html").read_text(encoding="utf-8"), result.stdout:
        assert "not recommend a dose" in text
        assert "line 20" in text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (STAY.replace("dextrose_g_per_h", "Dextrose (%)"), "a percentage, not a rate"),
        (STAY.replace("insulin_u_per_h", "Insulin (mL/h)"), "is not in U/h"),
        (HEADER + "0,14.2,2,5,80\n60,12.5,,,\n", "look like mmol/L"),
        (HEADER.replace("mgdl", "mmoll") + "0,95,2,5,80\n", "look like mg/dL"),
        ("stay_id," + HEADER + "1,0,180,2,9,75\n2,60,150,,,\n", "several people"),
        (STAY + STAY.replace(",75", ",90"), "several people"),
    ],
)
def test_a_stay_whose_columns_mean_something_else_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_stay(write(tmp_path / "stay.csv", text))


@pytest.mark.parametrize("minute", [60, 120])
def test_a_bolus_reaches_the_model_once_even_in_the_last_minute(tmp_path, minute):
    text = STAY.replace("weight_kg", "weight_kg,insulin_bolus_u")
    totals = []
    for row in ("", f"{minute},,,,,10\n"):
        stay = read_stay(write(tmp_path / "stay.csv", text + row))
        after = stay.inputs_under(Infusions.steady(0, 0), 60)
        totals.append(stay.evidence().inputs.sum(axis=0) + after.sum(axis=0))
    assert totals[1] - totals[0] == pytest.approx(infusion_inputs(10 * 60, 0, 75))


def logbook(doses_u, header="date,time,insulin_u"):
    return "\n".join([header, *(f"2024-03-{n + 1:02},8:00,{u}" for n, u in enumerate(doses_u))])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("icu", STAY.replace("kg\n", "kg,tube feed\n").replace(",75", ",75,40")),
        ("chart", logbook(["4,40"] * 18, "date,time,insulin_u,tube feed")),
    ],
)
def test_results_name_an_unread_column_but_no_path(command, tmp_path, name, text):
    (folder := tmp_path / "JaneDoe").mkdir()
    plan = write(folder / "JaneDoe-plan.csv", "minute,insulin,dextrose\n0,1,1\n")
    options = ["--plan-file", plan, "--particles", 500] if name == "icu" else []
    result = command(name, write(folder / "JaneDoe.csv", text), *options, "--out", tmp_path / "out")
    written = {path.name: path.read_text("utf-8") for path in (tmp_path / "out").iterdir()}
    assert not any("JaneDoe" in content for content in written.values())
    assert all(
        "tube feed" in x for x in (result.stdout, written["summary.json"], written["report.html"])
    )


def test_the_charts_headline_shows_a_loss_to_the_best_simple_rule(command, tmp_path):
    path = write(tmp_path / "log.csv", logbook([4] * 12 + [20] * 6))
    result = command("chart", path, "--out", tmp_path / "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["yesterday_mae_u"] < summary["mae_u"] < summary["baseline_mae_u"]
    for text in result.stdout, (tmp_path / "out/report.html").read_text("utf-8"):
        assert "Next dose: the model loses to the best simple rule" in text
        assert "Days ahead: the model ties with the best simple rule" in text


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (logbook(["4,A", "4,B"] * 9, "date,time,insulin_u,patient_id"), [], "several people"),
        (logbook(["4,6.5"] * 18, "date,time,insulin_u,glucose_mgdl"), [], "look like mmol/L"),
        (logbook(["4,99"] * 18, "date,time,insulin_u,glucose_mgdl"), ["--unit", "mmol"], "--unit"),
        (logbook([4] * 18), ["--seed", 1], "--method paper"),
    ],
)
def test_a_chart_that_would_mislead_is_refused(command, tmp_path, text, options, cause):
    with pytest.raises(InputError, match=cause):
        command("chart", write(tmp_path / "log.csv", text), *options, "--out", tmp_path / "out")
