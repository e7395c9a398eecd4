"""What Nightscout's treatments and profiles mean, field by field."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from micropancreas.errors import InputError
from micropancreas.records import read_meals, read_records

# Midnight in New York.
MIDNIGHT = datetime(2024, 1, 15, 5, tzinfo=UTC)


def at(minute):
    return (MIDNIGHT + timedelta(minutes=minute)).isoformat().replace("+00:00", "Z")


def entry(minute, mgdl):
    return {"type": "sgv", "sgv": mgdl, "date": (MIDNIGHT.timestamp() + 60 * minute) * 1000}


def treatment(minute, event, **fields):
    return {"eventType": event, "created_at": at(minute), "insulin": None, "carbs": None, **fields}


def profile(minute=-5000, basal="0.8", **changes):
    stored = {
        "timezone": "America/New_York",
        "units": "mmol",
        "basal": [{"time": "00:00", "value": basal}, {"timeAsSeconds": 21600, "value": 1.2}],
        "carbratio": [{"time": "00:00", "value": "12"}],
        "sens": [{"time": "00:00", "value": 2.5}],
        **changes,
    }
    sick = {**stored, "basal": [{"time": "00:00", "value": 2}]}
    return {
        "startDate": at(minute),
        "defaultProfile": "Ada",
        "store": {"Sick": sick, "Ada": stored},
    }


@pytest.fixture
def export(tmp_path):
    def write(treatments=(), entries=None, profiles=None):
        files = {
            "entries": entries or [entry(600, 110), entry(0, 100)],
            "treatments": treatments,
            "profile": [profile()] if profiles is None else profiles,
        }
        folder = tmp_path / "Ada Lovelace"
        folder.mkdir(exist_ok=True)
        for name, documents in files.items():
            (folder / f"{name}.json").write_text(json.dumps(documents))
        return folder

    return write


def events(folder, kind):
    return np.transpose(record_of(folder).series(kind)).round(3).tolist()


def record_of(folder):
    (record,) = read_records(folder)
    return record


def basal_u(record, first, last):
    """The units given, and the share of the time whose rate is known."""
    units, known = record.pumped(np.array([first, last], float))
    return round(units[0], 3), round(known[0], 3)


def stored_at(minute):
    return f"{int(MIDNIGHT.timestamp()) + minute * 60:08x}" + "0" * 16


def embedded(**changes):
    return json.dumps(profile(**changes)["store"]["Ada"])


MIXED = json.dumps([{"insulin": "Humalog", "units": 4}, {"insulin": "Levemir", "units": 10}])


def test_readings_are_mgdl_under_a_mmol_profile_without_codes_or_repeats(export):
    entries = [entry(10, 39), entry(5, 38), entry(0.1, 100), entry(0, 100), {"type": "mbg"}]
    folder = export(entries=entries)
    assert events(folder, "glucose_mgdl") == [[0, 100], [10, 39]]
    assert read_records(folder)[0].drops.total == 3


def test_amounts_are_read_whatever_the_event_and_only_once(export):
    folder = export(
        [
            treatment(60, "SMB", insulin=0.3, bolus={"amount": 0.3}),
            treatment(60.2, "Bolus", insulin=0.3),
            treatment(63, "SMB", insulin="0.3"),
            treatment(70, "Bolus", insulin=9, isValid=False),
            treatment(90, "Note", carbs=20),
        ]
    )
    assert events(folder, "bolus_u") == [[60, 0.3], [63, 0.3]]
    assert events(folder, "carbs_g") == [[90, 20]]


@pytest.mark.parametrize(
    ("temporary", "changes"),
    [
        ([(60, {"absolute": 0, "duration": 30})], [[60, 0], [90, 0.8]]),
        (
            [(60, {"rate": 2, "duration": 120}), (70, {"rate": 0, "duration": 30})],
            [[60, 2], [70, 0], [100, 0.8]],
        ),
        ([(60, {"rate": 2, "duration": 30}), (65, {"duration": 0})], [[60, 2], [65, 0.8]]),
        ([(60, {"percent": -50, "duration": 30})], [[60, 0.4], [90, 0.8]]),
    ],
    ids=["zero is a rate", "replaced", "cancelled", "percent"],
)
def test_a_temporary_basal_gives_way_to_the_next_or_to_the_schedule(export, temporary, changes):
    folder = export([treatment(minute, "Temp Basal", **fields) for minute, fields in temporary])
    assert events(folder, "basal_u_per_h") == [[0, 0.8], *changes, [360, 1.2]]


def test_an_extended_bolus_is_given_over_its_time_until_another_starts(export):
    combo = treatment(60, "Combo Bolus", insulin=3, enteredinsulin="5", relative=6, duration=20)
    stop = treatment(72, "Combo Bolus", relative=0, duration=0)
    assert events(export([combo, stop]), "bolus_u") == [[60, 3], [60, 0.5], [65, 0.5], [70, 0.2]]


def test_an_injection_of_long_acting_insulin_is_no_bolus(export):
    named = json.dumps([{"insulin": "Lantus", "units": 18}])
    folder = export([treatment(60, "<none>", insulin=18, insulinInjections=named)])
    assert (events(folder, "bolus_u"), events(folder, "long_acting_u")) == ([], [[60, 18]])


def test_an_old_profile_with_no_store_is_read(export):
    (record,) = read_records(export(profiles=profile()["store"]["Ada"]))
    assert record.settings["basal_u_per_h"] == {"00:00": 0.8, "06:00": 1.2}


def test_a_suspended_pump_and_a_profile_switch_change_the_rate(export):
    switch = treatment(200, "Profile Switch", profile="Sick", percentage=150, duration=60)
    folder = export([treatment(60, "Suspend Pump"), treatment(100, "Resume Pump"), switch])
    expected = [[0, 0.8], [60, 0], [100, 0.8], [200, 3], [260, 0.8], [360, 1.2]]
    assert events(folder, "basal_u_per_h") == expected


def test_the_profile_in_force_at_the_start_becomes_the_therapy(export):
    folder = export(profiles=[profile(120, basal=0.5), profile(), profile(-9000, basal=0.1)])
    assert read_records(folder)[0].settings == {
        "basal_u_per_h": {"00:00": 0.8, "06:00": 1.2},
        "carb_ratio_g_per_u": {"00:00": 12},
        "correction_mgdl_per_u": {"00:00": 45.04},
    }
    assert events(folder, "basal_u_per_h") == [[0, 0.8], [120, 0.5], [360, 1.2]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"units": None}, "--unit"), ({"timezone": "Mars"}, "--timezone"), ({"basal": "x"}, "basal")],
)
def test_a_profile_that_cannot_be_used_is_refused_with_the_cause(export, changes, cause):
    with pytest.raises(InputError, match=cause):
        read_records(export(profiles=[profile(**changes)]))


def test_meals_keep_their_time_of_day_across_daylight_saving(export):
    july = 180 * 1440
    log = read_meals(export([treatment(m, "Meal", carbs=50) for m in (480, july + 420)]))
    assert log.minute.tolist() == [480, july + 480]


def test_with_no_zone_the_times_are_utc_and_a_note_says_so(export):
    folder = export([treatment(480, "Meal", carbs=50)], profiles=[])
    assert read_meals(folder).minute.tolist() == [780]
    assert "UTC" in read_meals(folder).notes[-1]
    assert read_meals(folder, timezone="America/Chicago").minute.tolist() == [420]


@pytest.mark.parametrize(
    "stamp", [{"utcOffset": -300}, {"created_at": "2024-01-15T08:00:00-05:00", "utcOffset": 0}]
)
def test_with_no_profile_a_stated_offset_gives_the_time_of_day(export, stamp):
    folder = export([treatment(480, "Meal", carbs=50, **stamp)], profiles=[])
    assert read_meals(folder).minute.tolist() == [480]


def test_a_backdated_meal_is_eaten_when_dated_but_known_when_entered(export):
    meals = [
        treatment(10, "Meal", carbs=10, userEnteredAt=at(55)),
        treatment(100, "Meal", carbs=20, _id=stored_at(150)),
    ]
    carbs = read_records(export(meals))[0].of("carbs_g")
    assert carbs[["minute", "known_minute"]].to_numpy().tolist() == [[10, 55], [100, 150]]


@pytest.mark.parametrize(
    ("fields", "boluses", "injections"),
    [
        ({"insulin": 9, "type": "PRIMING"}, [], []),
        ({"insulin": 9, "eventType": "Prime"}, [], []),
        ({"insulin": 2, "notes": "Priming 2U"}, [], []),
        ({"insulin": 0.4, "eventType": "Temp Basal", "rate": 0.8, "duration": 30}, [], []),
        ({"insulin": 20, "isBasalInsulin": True}, [], [[60, 20]]),
        ({"insulin": 20, "eventType": "Basal Injection"}, [], [[60, 20]]),
        ({"insulin": 14, "insulinInjections": MIXED}, [[60, 4]], [[60, 10]]),
        ({"insulin": 2, "programmed": 5, "duration": 7, "insulinType": "Novolog"}, [[60, 2]], []),
        ({"insulin": 2, "type": "square", "duration": 10}, [[60, 1], [65, 1]], []),
        (
            {"eventType": "Combo Bolus", "enteredinsulin": 4, "duration": 10}
            | {"splitNow": "75", "splitExt": "25"},
            [[60, 3], [60, 0.5], [65, 0.5]],
            [],
        ),
    ],
)
def test_a_field_that_changes_what_insulin_means_is_honoured(export, fields, boluses, injections):
    folder = export([treatment(60, "Correction Bolus", **fields)])
    assert (events(folder, "bolus_u"), events(folder, "long_acting_u")) == (boluses, injections)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("asked", "given"),
    [
        (treatment(60, "Meal Bolus", insulin=5), treatment(60, "Meal Bolus", insulin=2)),
        (
            treatment(60, "Meal Bolus", insulin=5, carbs=50, NSCLIENT_ID=1),
            treatment(60.5, "Meal Bolus", insulin=2, carbs=50),
        ),
        (
            treatment(60, "Bolus", insulin=5, syncIdentifier="a"),
            treatment(63, "Bolus", insulin=2, syncIdentifier="a"),
        ),
    ],
)
def test_a_bolus_that_was_stopped_counts_as_delivered(export, asked, given, order):
    assert record_of(export([asked, given][::order])).series("bolus_u")[1].tolist() == [2]


def test_equal_doses_that_the_pump_tells_apart_both_count(export):
    doses = [treatment(60 + n, "SMB", insulin=0.3, pumpId=n + 1) for n in range(2)]
    assert events(export(doses), "bolus_u") == [[60, 0.3], [61, 0.3]]


def test_an_identifier_that_an_anonymiser_made_equal_merges_nothing(export):
    doses = [treatment(10 * n, "SMB", insulin=1 + n, syncIdentifier="x") for n in range(5)]
    assert len(events(export(doses), "bolus_u")) == 5


def test_an_edited_meal_counts_as_last_saved(export):
    versions = [
        treatment(60, "Carbs", carbs=grams, syncIdentifier="a", _id=stored_at(minute))
        for grams, minute in ((45, 70), (30, 60))
    ]
    assert events(export(versions), "carbs_g") == [[60, 45]]


@pytest.mark.parametrize("duration", [240, 240 * 60_000])
def test_extended_carbs_are_eaten_over_their_time(export, duration):
    record = record_of(export([treatment(60, "Meal Bolus", carbs=80, duration=duration)]))
    assert record.total("carbs_g", np.array([0, 59, 179, 299, 999])) == pytest.approx(
        [0, 40, 40, 0]
    )


@pytest.mark.parametrize(
    ("treatments", "meals"),
    [
        ([treatment(60, "Exercise", carbs=15, duration=60)], [[60, 15]]),
        ([treatment(60, "Carb Correction", carbs=15, absorptionTime=180)], [[60, 15]]),
        ([treatment(60, "Meal Bolus", carbs=15, insulin=1, preBolus=20)], [[80, 15]]),
        ([treatment(60, "Carbs", carbs=50), treatment(80, "Carbs", carbs=-20)], [[60, 30]]),
    ],
    ids=["exercise's duration", "absorption", "bolus first", "taken back"],
)
def test_a_field_that_changes_what_carbs_mean_is_honoured(export, treatments, meals):
    assert events(export(treatments), "carbs_g") == meals


@pytest.mark.parametrize(
    ("bolus_stored", "known"), [(None, 60), (240, 60), (60, 240)], ids=["one", "offline", "online"]
)
def test_a_late_upload_does_not_part_a_meal_from_its_bolus(export, bolus_stored, known):
    meal = treatment(60, "Meal Bolus", carbs=60, _id=stored_at(240))
    bolus = bolus_stored and treatment(60, "Bolus", insulin=5, _id=stored_at(bolus_stored))
    record = record_of(export([meal, bolus] if bolus else [{**meal, "insulin": 5}]))
    assert record.of("carbs_g")["known_minute"].tolist() == [known]


@pytest.mark.parametrize(
    ("fields", "units"),
    [
        ({"absolute": 2, "duration": 30, "amount": 0.9}, 0.9 + 0.4),
        ({"absolute": 2, "duration": 29, "durationInMilliseconds": 1_800_000}, 1 + 0.4),
        ({"rate": 150, "temp": "percentage", "duration": 30}, 0.6 + 0.4),
        ({"rate": 0, "absolute": 0.8, "reason": "suspend", "duration": 30}, 0.4),
        ({"eventType": "Temporary Override", "insulinNeedsScaleFactor": 2, "duration": 30}, 0.8),
    ],
)
def test_a_field_that_changes_what_a_temporary_basal_means_is_honoured(export, fields, units):
    record = record_of(export([treatment(60, "Temp Basal", **fields)]))
    assert basal_u(record, 60, 120) == (round(units, 3), 1)


@pytest.mark.parametrize(
    ("fields", "units"),
    [
        ({"profile": "Ada (100%,2h)", "timeshift": 7_200_000, "profileJson": embedded()}, 7.2),
        ({"profile": "Ada", "timeshift": -2}, 8.0),
        ({"profile": "Ada(200%,2h)"}, 14.4),
        (
            {"eventType": "Note", "originalProfileName": "Ada", "originalPercentage": 200}
            | {"profileJson": embedded(basal=1.6)},
            12.0,
        ),
    ],
    ids=["milliseconds", "hours", "in the name", "already adjusted"],
)
def test_a_switch_shifts_and_scales_its_profile_once(export, fields, units):
    record = record_of(export([treatment(-30, "Profile Switch", **fields)]))
    assert basal_u(record, 0, 480) == (units, 1)


def test_a_suspension_in_a_note_lasts_until_the_pump_resumes(export):
    given = [
        treatment(60, "Note", notes="PumpSuspend"),
        treatment(61, "Temp Basal", duration=0),
        treatment(90, "Note", notes="PumpResume"),
    ]
    assert basal_u(record_of(export(given)), 60, 120) == (0.4, 1)


def test_saving_the_profiles_undoes_no_switch(export):
    switch = treatment(0, "Profile Switch", profile="Sick")
    record = record_of(export([switch], profiles=[profile(), profile(60)]))
    assert basal_u(record, 0, 120) == (4, 1)


@pytest.mark.parametrize(
    ("switches", "profiles"),
    [
        ([(-60, {"profile": "Auto"}), (240, {"profileJson": embedded()})], [profile()]),
        ([], [profile(240)]),
    ],
    ids=["switch to an unknown name", "only a later profile"],
)
def test_a_later_profile_does_not_fill_the_time_before_it(export, switches, profiles):
    treatments = [treatment(minute, "Profile Switch", **fields) for minute, fields in switches]
    treatments.append(treatment(60, "Temp Basal", absolute=1.2, duration=120))
    record = record_of(export(treatments, profiles=profiles))
    assert (basal_u(record, 0, 240), basal_u(record, 240, 300)) == ((2.4, 0.5), (0.8, 1))
    assert any("basal rate is unknown for 2.0" in note for note in record.notes)


def test_each_profile_applies_in_its_own_zone(export):
    trip = [profile(), profile(1440, timezone="America/Los_Angeles")]
    folder = export(entries=[entry(0, 100), entry(2400, 100)], profiles=trip)
    rises = [minute for minute, rate in events(folder, "basal_u_per_h") if rate == 1.2]
    assert rises == [360, 1440 + 360 + 180]


def test_a_zero_schedule_is_a_placeholder_and_no_setting(export):
    auto = treatment(-60, "Profile Switch", profileJson=embedded().replace("1.2", "1e-06"))
    auto["profileJson"] = auto["profileJson"].replace('"0.8"', "0")
    pulses = [treatment(m, "Temp Basal", absolute=1.2, duration=5) for m in range(0, 600, 10)]
    record = record_of(export([auto, *pulses], profiles=[]))
    assert set(record.settings) == {"carb_ratio_g_per_u", "correction_mgdl_per_u"}
    assert (basal_u(record, 0, 600), basal_u(record, 600, 900)) == ((6, 1), (0, 0))


@pytest.mark.parametrize(("looping", "known"), [(False, 1), (True, 0)])
def test_days_before_the_treatments_are_not_taken_for_days_with_none(export, looping, known):
    given = [treatment(m, "Meal Bolus", insulin=4) for m in (3300, 5400)]
    given += [treatment(2880, "Temp Basal", absolute=1, duration=30)] * looping
    record = record_of(export(given, entries=[entry(60 * n, 100) for n in range(97)]))
    assert record.treated == (2880, 5400 if looping else 5760)
    assert any(note.startswith("Treatments cover only") for note in record.notes)
    assert basal_u(record, 0, 2880)[1] == known
