"""Reading tables into records, and telling whose they are."""

from datetime import date

import numpy as np
import pytest

from micropancreas.errors import InputError
from micropancreas.records import read_meals, read_records
from micropancreas.results import Results

CLARITY = """\
Index,Timestamp (YYYY-MM-DDThh:mm:ss),Event Type,Event Subtype,Patient Info,\
Glucose Value (mg/dL),Insulin Value (u),Carb Value (grams)
1,,FirstName,,Ada,,,
2,,Alert,High,,250,,
3,2024-03-13T8:05:00,EGV,Low,,Low,,
4,2024-03-13T08:00:00,EGV,,,100,,
5,2024-03-13T08:02:00,Calibration,,,180,,
6,2024-03-13T08:10:00,Insulin,Fast-Acting,,,3.5,
7,2024-03-13T22:00:00,Insulin,Long-Acting,,,20,
8,2024-03-13T08:10:00,Carbs,,,,,45
"""
LIBREVIEW = """\
Glukose-Werte;Erstellt am;14-03-2024 09:40 UTC;Erstellt von;Ada
Gerät;Gerätezeitstempel;Aufzeichnungstyp;Glukosewert-Verlauf mmol/L;Glukose-Scan mmol/L;\
Schnellwirkendes Insulin (Einheiten);Kohlenhydrate (Gramm);Depotinsulin (Einheiten)
Libre;13-03-2024 08:00;0;5,5;;;;
Libre;13-03-2024 08:15;0;6,5;;;;
Libre;13-03-2024 08:07;1;;6,0;;;
Libre;13-03-2024 08:10;4;;;3,5;;20
Libre;13-03-2024 08:10;5;;;;45;
"""


def events(record, kind):
    return np.transpose(record.series(kind)).round(2).tolist()


def test_clarity_keeps_sensor_readings_and_both_kinds_of_insulin(save):
    (record,) = read_records(save("a.csv", CLARITY))
    assert record.start == date(2024, 3, 13)
    assert events(record, "glucose_mgdl") == [[480, 100], [485, 40]]
    assert record.of("glucose_mgdl")["censored"].tolist() == [False, True]
    assert events(record, "bolus_u") == [[490, 3.5]]
    assert events(record, "long_acting_u") == [[1320, 20]]
    assert events(record, "carbs_g") == [[490, 45]]
    assert record.drops.total == 1


def test_german_libreview_is_read_in_its_own_unit(save):
    (record,) = read_records(save("a.csv", LIBREVIEW), unit="mg/dL")
    assert events(record, "glucose_mgdl") == [[480, 99.09], [487, 108.1], [495, 117.1]]
    amounts = [events(record, kind) for kind in ("bolus_u", "long_acting_u", "carbs_g")]
    assert amounts == [[[490, 3.5]], [[490, 20]], [[490, 45]]]


def test_t1d_uom_is_day_first_keeps_zero_rates_and_counts_what_it_drops(save, tmp_path):
    save("UoMGlucose2301.csv", "bg_ts,value\n01/02/2024 00:05,2.2\n01/02/2024 00:10,2.1\n")
    basal = "01/02/2024 00:00,0.8,R\n01/02/2024 00:30,0,R\n"
    save("UoMBasal2301.csv", "\ufeffbasal_ts,basal_dose,insulin_kind,,\n" + basal * 2)
    meals = (
        '01/02/2024 08:00,"a, b",30\n01/02/2024 08:00,c,30\n01/02/2024,d,9\n01/02/2024 9:00,e,\n'
    )
    save("UoMNutrition2301.csv", "meal_ts,meal_tag,carbs_g\n" + meals)
    (record,) = read_records(tmp_path)
    assert (record.label, record.start) == ("Participant 2301", date(2024, 2, 1))
    assert events(record, "glucose_mgdl") == [[5, 39.64]]
    assert events(record, "basal_u_per_h") == [[0, 0.8], [30, 0]]
    assert events(record, "carbs_g") == [[480, 30], [480, 30]]
    assert record.drops.counts == {
        "T1D-UOM basal: repeated row": 2,
        "T1D-UOM glucose: reading is not from 39 to 1000 mg/dL": 1,
        "T1D-UOM meals: date with no time of day": 1,
        "T1D-UOM meals: row has no amount": 1,
    }


@pytest.mark.parametrize("step", [1, 3, 5])
def test_simglucose_totals_equal_its_inputs_at_any_step_size(save, step):
    rows = [
        f"2024-03-13 06:{n * step:02}:00,120,118,{60 / step * (n == 2)},0.02,0" for n in range(10)
    ]
    text = "\n".join(
        ["Time,BG,CGM,CHO,insulin,Risk", *rows, f"2024-03-13 06:{10 * step}:00,1,118,,,0"]
    )
    (record,) = read_records(save("adult#001.csv", text))
    day = np.array([0.0, 1440])
    assert record.label == "adult#001"
    assert record.total("carbs_g", day) == pytest.approx(60)
    assert record.pumped(day)[0] == pytest.approx(0.2 * step)
    assert set(record.series("glucose_mgdl")[1]) == {118}


def test_a_trace_gives_the_sensor_and_no_dose_is_stretched_over_a_gap(save):
    rows = "0,100,104,0,0.1,a\n5,100,,0,0.1,a\n10,100,99,40,4,a\n120,100,98,0,0.1,a\n"
    header = "minute,glucose_mgdl,cgm_mgdl,carbs_g,insulin_u,reason\n"
    (record,) = read_records(save("trace.csv", header + rows))
    assert events(record, "glucose_mgdl") == [[0, 104], [10, 99], [120, 98]]
    assert record.pumped(np.array([0.0, 1440]))[0] == pytest.approx(4.3)


def test_a_unit_is_never_guessed_from_the_size_of_a_value(save):
    path = save("a.csv", "time,glucose\n2024-03-13 08:00,5.5\n2024-03-13 08:05,6\n")
    with pytest.raises(InputError, match=r"does not state its unit.*--unit"):
        read_records(path)
    with pytest.raises(InputError, match="impossible in mg/dL"):
        read_records(path, unit="mg/dl")
    assert events(read_records(path, unit="mmol")[0], "glucose_mgdl")[1] == [485, 108.1]


def test_a_column_that_may_be_insulin_is_not_ignored_in_silence(save):
    (record,) = read_records(save("a.csv", "minute,glucose_mgdl,basal\n0,100,1\n"))
    assert "column about insulin" in record.drops.describe()[0]


def test_stated_offsets_keep_time_steady_through_a_clock_change(save):
    rows = "2024-10-27T01:55:00+01:00,100\n2024-10-27T01:00:00+00:00,101\n"
    (record,) = read_records(save("a.csv", "timestamp,glucose_mgdl\n" + rows))
    minutes, _ = record.series("glucose_mgdl")
    assert minutes.tolist() == [115, 120]
    assert record.clock.wall(minutes).tolist() == [115, 60]


def test_overlapping_exports_of_one_person_count_nothing_twice(save, tmp_path):
    save("a.csv", CLARITY)
    save("b.csv", CLARITY + "9,2024-03-13T08:10:00,EGV,,,90,,\n")
    (record,) = read_records(tmp_path)
    assert record.events["kind"].value_counts(sort=False).tolist() == [3, 1, 1, 0, 1]


def test_exports_with_different_names_stay_apart_unless_the_user_joins_them(save, tmp_path):
    save("a.csv", CLARITY)
    save("b.csv", CLARITY.replace("Ada", "Bob").replace("03-13", "04-13"))
    save("notes.txt", "Two exports.")
    first, second = read_records(tmp_path)
    assert (first.label, second.label) == ("Record 1", "Record 2")
    assert first.drops.counts["file in the folder that is no record"] == 1
    assert len(read_records(tmp_path, one_person=True)) == 1


def test_a_person_column_splits_a_file_but_a_row_number_does_not(save):
    def people(ids):
        rows = [f"{who},{5 * n},{100 + n}" for n, who in enumerate(ids)]
        records = read_records(save("a.csv", "\n".join(["id,minute,glucose_mgdl", *rows])))
        return [record.series("glucose_mgdl")[1].tolist() for record in records]

    assert people("abab") == [[100, 102], [101, 103]]
    assert people("1234") == [[100, 101, 102, 103]]


def test_a_log_joins_the_only_glucose_beside_it_and_is_refused_if_there_are_two(save, tmp_path):
    for name in ("a/glucose.csv", "b/glucose.csv"):
        save(name, "minute,glucose_mgdl\n0,100\n")
    save("b/meals.csv", "minute,carbs_g\n10,30\n")
    assert [events(each, "carbs_g") for each in read_records(tmp_path)] == [[], [[10, 30]]]
    save("b/other.csv", "minute,glucose_mgdl\n0,200\n")
    with pytest.raises(InputError, match=r"cannot tell whose .*meals.csv"):
        read_records(tmp_path)


def test_a_stray_full_stop_loses_no_reading(save):
    (record,) = read_records(save("a.csv", CLARITY.replace("EGV,,", "EGV.,,")))
    assert events(record, "glucose_mgdl") == [[480, 100], [485, 40]]


def test_insulin_named_as_long_acting_is_no_bolus(save):
    rows = "0,20,Lantus\n5,4,Novo-Rapid\n10,3,\n15,9,70/30 mix\n"
    text = "minute,insulin,insulin type,glucose_mgdl\n" + rows
    (record,) = read_records(save("a.csv", text))
    assert events(record, "long_acting_u") == [[0, 20]]
    assert (events(record, "bolus_u"), record.drops.total) == ([[5, 4], [10, 3]], 1)


@pytest.mark.parametrize(
    "text",
    [
        "minute,carbs\n0,5\n5,n/a",
        "minute,bolus,insulin\n0,5,\n5,,3",
        "Timestamp,Event Type,Glucose Value (mg/dL)\n1/1/24 8:00,EGV,99\n1/1/24 8:01,Insulin,",
        "Device Timestamp,Historic Glucose mg/dL,Non-numeric Food\n1/1/24 8:00,99,\n1/1/24 8:01,,1",
        "Device Timestamp,Historic Glucose mg/dL,Strip Glucose mg/dL\n1/1/24 8:00,99,97",
    ],
)
def test_what_cannot_be_used_is_counted(save, text):
    (record,) = read_records(save("a.csv", text))
    assert (len(record.events), record.drops.total) == (1, 1)


@pytest.mark.parametrize(("day", "kept"), [(27, 24), (26, 48)])
def test_the_hour_that_the_clocks_repeat_is_left_out_not_interleaved(save, day, kept):
    minutes = sorted([*range(0, 180, 5), *range(62, 120, 5)])
    rows = [f"2024-10-{day} {m // 60}:{m % 60:02},100" for m in minutes]
    (record,) = read_records(save("a.csv", "\n".join(["time,glucose_mgdl", *rows])))
    assert (len(record.events), record.drops.total) == (kept, 48 - kept)


def test_too_many_files_are_refused_before_any_is_read(save, tmp_path, monkeypatch):
    save("a.csv", CLARITY)
    save("folder.csv/b.csv", CLARITY)
    monkeypatch.setattr("micropancreas.records.people.MAX_FILES", 2)
    assert len(read_records(tmp_path)) == 1
    save("0.json", "not JSON")
    with pytest.raises(InputError, match="over the limit of 2 files"):
        read_records(tmp_path)


@pytest.mark.parametrize("header", ["time,glc", "t,glucose", "_id,date,sgv"])
def test_short_headers_are_known_and_a_database_id_is_no_person(save, header):
    rows = [f"{n:024x}," * ("_id" in header) + f"2024-03-13 00:0{n},10{n}" for n in (0, 5)]
    (record,) = read_records(save("a.csv", "\n".join([header, *rows])), unit="mg/dL")
    assert events(record, "glucose_mgdl") == [[0, 100], [5, 105]]


def test_sugar_among_nutrients_is_no_reading(save):
    (record,) = read_records(save("a.csv", "minute,carbs,sugar,fat\n0,85,83,3"), unit="mg/dL")
    assert record.events["kind"].tolist() == ["carbs_g"]


READINGS = "# readings\nDate,Time,Glucose (mg/dL)\n2024-03-13,00:00,100\n2024-03-13,00:05,104\n\n"


def test_a_second_table_in_a_file_is_read_by_its_own_header(save):
    doses = "# doses\nDate,Time,Event Type,Insulin (U),Carbs (g)\n2024-03-13,00:20,Meal,3.5,42\n"
    (record,) = read_records(save("a.csv", READINGS + doses))
    assert [events(record, kind) for kind in ("bolus_u", "carbs_g")] == [[[20, 3.5]], [[20, 42]]]
    assert (len(record.events), record.drops.total) == (4, 0)


def test_a_second_table_of_no_known_kind_is_named_and_not_misread(save):
    (record,) = read_records(save("a.csv", READINGS + "Date,Time,Pulse\n2024-03-13,00:20,80\n"))
    assert len(record.events) == 2
    assert "table at line 6 not read" in record.drops.describe()[0]


def test_like_tables_under_different_titles_stay_apart(save):
    text = READINGS.replace("readings", "Ada") + READINGS.replace("readings", "Bob")
    assert len(read_records(save("a.csv", text))) == 2


@pytest.mark.parametrize("column", ["PtID", "subject_id", "User"])
def test_a_name_written_once_holds_for_the_rows_below(save, column):
    text = f"{column},minute,glucose_mgdl\nA,0,100\n,5,101\nB,10,102\n,15,103\n"
    assert [len(each.events) for each in read_records(save("a.csv", text))] == [2, 2]


def test_people_differ_by_any_of_their_columns_and_keep_their_own_logs(save, tmp_path):
    text = "subject_id,stay_id,minute,glucose_mgdl\n1,7,0,100\n1,8,5,101\n"
    assert len(read_records(save("a/both.csv", text))) == 2
    save("b/glucose.csv", "patient,minute,glucose_mgdl\nA,0,100\n")
    save("b/meals.csv", "patient,minute,carbs_g\nB,0,30\n")
    assert len(read_records(tmp_path / "b")) == 2


@pytest.mark.parametrize("lag", [0, 2])
def test_two_people_with_no_column_to_part_them_are_refused(save, lag):
    rows = [f"{5 * n},{100 + n}\n{5 * n + lag},{200 - n}" for n in range(12)]
    path = save("a.csv", "\n".join(["minute,glucose_mgdl", *rows]))
    with pytest.raises(InputError, match="two people"):
        read_records(path)
    assert len(read_records(path, one_person=True)) == 1


def test_two_peoples_clarity_exports_in_one_file_are_refused(save):
    with pytest.raises(InputError, match="several people"):
        read_records(save("a.csv", CLARITY + CLARITY.replace("Ada", "Bob")))


def test_a_rows_type_and_unit_say_what_its_amounts_are(save):
    rows = ["0,sgv,100,mg/dL,", "5,sgv,6,mmol/L,", "7,mbg,150,mg/dL,"]
    rows += ["10,Prime,,U,9", "15,Long-acting,,U,20", "20,Bolus,,U,3", "25,Temp Basal,,U/h,1"]
    (record,) = read_records(save("a.csv", "\n".join(["minute,type,glucose,unit,insulin", *rows])))
    assert events(record, "glucose_mgdl") == [[0, 100], [5, 108.1]]
    assert (events(record, "long_acting_u"), events(record, "bolus_u")) == ([[15, 20]], [[20, 3]])
    assert record.drops.total == 3


@pytest.mark.parametrize(
    ("columns", "rows", "boluses", "injections"),
    [
        ("type,bolus_u", "0,Long-acting,20\n5,Bolus,3", [[5, 3]], [[0, 20]]),
        ("type,bolus_u,basal_u_per_h", "0,Basal,2,0.8", [[0, 2]], []),
        ("insulin type,insulin", "0,Humulin N,20", [], [[0, 20]]),
    ],
)
def test_a_long_acting_dose_in_the_bolus_column_is_no_bolus(
    save, columns, rows, boluses, injections
):
    (record,) = read_records(save("a.csv", f"minute,{columns}\n{rows}"))
    assert (events(record, "bolus_u"), events(record, "long_acting_u")) == (boluses, injections)


def test_the_top_of_a_range_in_mmol_is_in_that_range(save):
    (record,) = read_records(save("a.csv", "minute,glucose_mmoll\n0,7.8\n5,10\n10,10.1\n15,13.9"))
    assert record.series("glucose_mgdl")[1] == pytest.approx([140, 180, 181.96, 250], abs=0.01)


def test_results_beside_a_record_are_not_another_persons(save, tmp_path):
    save("mine.csv", "minute,glucose_mgdl\n0,100\n")
    results = Results(tmp_path / "results")
    results.write_csv("trace.csv", ["minute", "glucose_mgdl"], [[0, 200]])
    results.write_summary("run", {})
    for folder, mgdl in (tmp_path, 100), (results.folder, 200):
        (record,) = read_records(folder)
        assert events(record, "glucose_mgdl") == [[0, mgdl]]


def test_the_public_files_are_read_as_they_are(real_data):
    people = read_records(real_data / "t1d-uom")
    assert [len(each.of("glucose_mgdl")) for each in people] == [11710, 8378, 20665, 30832]
    assert people[3].series("bolus_u")[1].max() == 30
    log = read_meals(real_data / "t1d-uom" / "UoMNutrition2307.csv")
    assert (len(log.minute), log.minute[0], log.start) == (233, 504, date(2023, 10, 10))
    clarity, libre = read_records(real_data / "export-samples")
    assert (len(clarity.of("glucose_mgdl")), len(clarity.of("long_acting_u"))) == (3922, 14)
    assert len(libre.of("glucose_mgdl")) + libre.drops.total >= 4305 + 316
