"""Nightscout's files: the forms that they are downloaded in, and whose they are."""

import json

import numpy as np
import pytest

from micropancreas.errors import InputError
from micropancreas.records import read_records

MIDNIGHT_MS = 1705276800000


def entry(minute, mgdl, **fields):
    return {"type": "sgv", "sgv": mgdl, "date": MIDNIGHT_MS + 60_000 * minute, **fields}


@pytest.fixture
def read(tmp_path):
    def read(files):
        for name, content in files.items():
            (tmp_path / name).write_text(
                content if isinstance(content, str) else json.dumps(content)
            )
        return read_records(tmp_path)

    return read


def events(record, kind):
    return np.transpose(record.series(kind)).tolist()


@pytest.mark.parametrize(
    "text",
    [
        '{"sgv": 100, "date": 1705276800000}\n{"sgv": 110, "date": 1705277100000}\n',
        '[{"sgv": 100, "date": 1705276800}]\n[{"sgv": 110, "date": 1705277100}]',
        '{"status": 200, "result": [{"sgv": {"$numberInt": "100"}, "date": 1705276800000},'
        '{"sgv": 110, "date": {"$date": {"$numberLong": "1705277100000"}}}]}',
    ],
)
def test_entries_read_the_same_from_the_api_and_from_the_database(read, text):
    (record,) = read({"entries.json": text})
    assert events(record, "glucose_mgdl") == [[0, 100], [5, 110]]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_entries_as_the_api_gives_them_in_text_join_the_other_files(read, separator):
    rows = [
        [f'"2024-01-15T00:0{m}:00Z"', str(entry(m, 0)["date"]), "99", '"Flat"', ""] for m in (5, 0)
    ]
    meal = {"created_at": "2024-01-15T00:03:00Z", "carbs": 20}
    (record,) = read(
        {"entries.csv": "\n".join(map(separator.join, rows)), "treatments.json": [meal]}
    )
    assert events(record, "glucose_mgdl") == [[0, 99], [5, 99]]
    assert events(record, "carbs_g") == [[3, 20]]


@pytest.mark.parametrize(("period", "lag", "kept"), [(5, 0.92, 20), (5, 2, 20), (2, 1, 40)])
def test_a_reading_from_two_apps_counts_once_but_a_fast_sensor_keeps_all(read, period, lag, kept):
    entries = [entry(period * n + late, 100 + n) for n in range(20) for late in (0, lag)]
    (record,) = read({"entries.json": entries})
    assert (len(record.of("glucose_mgdl")), record.drops.total) == (kept, 40 - kept)


def test_entries_with_no_usable_time_are_refused_with_that_cause(read):
    with pytest.raises(InputError, match="no usable time"):
        read({"entries.json": [entry(0, 100, date="soon")]})


def test_too_many_objects_are_refused_before_they_are_parsed(read, monkeypatch):
    monkeypatch.setattr("micropancreas.records.formats.documents.MAX_ROWS", 2)
    assert len(read({"entries.json": [entry(0, 100), entry(5, 100)]})[0].events) == 2
    with pytest.raises(InputError, match="over the limit"):
        read({"entries.json": "{{{"})


def test_treatments_as_a_table_are_refused_with_the_remedy(read):
    with pytest.raises(InputError, match=r"treatments\.json"):
        read({"more.csv": "created_at,eventType,insulin\n2024-01-15T00:00:00Z,Bolus,1\n"})


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (("p1_entries", "p2_entries"), 2),
        (("entries_2024-01", "entries (2)"), 1),
        (("2024-01-15_entries", "2024-02-15_entries"), 1),
    ],
)
def test_a_number_in_a_prefix_tells_people_apart_but_a_page_does_not(read, names, people):
    files = {f"{name}.json": [entry(1440 * day, 100)] for day, name in enumerate(names)}
    assert len(read(files)) == people


def test_entries_that_disagree_are_not_taken_for_one_person(read):
    one, other = (
        [entry(5 * n + lag, mgdl) for n in range(5)] for lag, mgdl in ((0, 100), (1, 200))
    )
    with pytest.raises(InputError, match="disagree about glucose"):
        read({"entries.json": one, "entries2.json": other})


def test_documents_of_two_people_are_refused(read):
    with pytest.raises(InputError, match="several people"):
        read({"entries.json": [entry(1440 * day, 100, userId=f"u{day}") for day in range(2)]})
