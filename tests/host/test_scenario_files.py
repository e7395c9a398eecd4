import pytest

from micropancreas.errors import InputError
from micropancreas.files.settings import MAX_FILE_BYTES
from micropancreas.patients import find_patient
from micropancreas.scenario import load_scenario, shipped_scenarios
from micropancreas.sim import Simulation

ADULT = find_patient("adult-01")
LOG = "time,carbs_g\n2024-03-20 08:00,40\n2024-03-21 12:30,55\n2024-03-29 19:00,70\n"


@pytest.fixture
def load(tmp_path):
    def load(text, header="version = 1\n", **options):
        (tmp_path / "log.csv").write_text(LOG)
        (tmp_path / "mine.toml").write_bytes((header + text).encode())
        return load_scenario(tmp_path / "mine.toml", **options)

    return load


def eaten(scenario):
    sim, meals = Simulation([ADULT], scenario), {}
    for _ in range(288 * scenario.days):
        sim.step(0.1)
        if sim.eaten_g[0]:
            meals[sim.minute - 5] = sim.eaten_g[0]
    return meals


@pytest.mark.parametrize("name", shipped_scenarios())
def test_shipped_scenarios_load_under_their_own_names(name):
    scenario = load_scenario(name.upper())
    assert (scenario.name, scenario.arguments) == (name, (name,))
    assert scenario.description


@pytest.mark.parametrize("at", ['"19:30"', '"7:30 PM"', "19:30:00", '"19.30"', '" 19h30 "'])
def test_a_file_as_people_type_it_means_the_same(load, at):
    typed = load(f"[[Meals]]\r\nAT = {at}\r\nCarbs-G = '40'\r\n", header="\ufeffVersion = 1\r\n")
    assert eaten(typed) == {1170: 40}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dayz = 2", "unknown key 'dayz'; try days"),
        ("[[draw]]\ncount = 2", "that is a cohort's job"),
        ("days = 0", "days: should be greater than or equal to 1, not 0"),
        ("days = 36501", "days: should be less than or equal to 36500"),
        ("days = true", "days must be a number"),
        ("days = two", "not valid TOML.*line 2"),
        ("name = “mine”", "straight quotation marks"),
        ("name = mine", "text in quotes"),
        ("days =\xa02", "non-breaking space"),
        ("start = 7:30", "a time in quotes"),
        ("days = " + "9" * 5000, "not valid TOML"),
        ("[[meals]]\ncarbs_g = 45,5", "decimals with a point"),
        ("[[meals]]\nannounced = False", "true or false"),
        ("[[meals]]\nday = true", "day must be a number"),
        ('[meal_log]\nfile = "C:\\Users\\log.csv"', "a path with /"),
        ("[therapy]\nbasal_u_per_h = '1,250'", "must be a number"),
        ("[expect]\nmin_glucose_mgdl = 3.9", "greater than or equal to 20"),
        ("units = 'g/L'", "unknown glucose unit"),
        ("extends = 'standerd'", "unknown scenario to extend"),
        ("[meals]\nat = '07:00'", r"its own \[\[meals\]\]"),
        ("[[meals]]\nat = '07:00'", "meals no. 1, carbs_g is missing"),
        ("[[meals]]\nat = 7\ncarbs_g = 1", "7 is not a time of day"),
        ("[[meals]]\nat = '25:00'\ncarbs_g = 1", "'25:00' is not a time of day"),
        ("[[meals]]\nat = '07:00'\ncarbs_g = nan", "finite"),
        ("[[meals]]\nat = '07:00'\ncarbs_g = 401", "400, not 401"),
        ("[[meals]]\nat = '07:00'\nlatest = '06:00'\ncarbs_g = 1", "between earliest and latest"),
        ("[[meals]]\nat = '07:00'\ncarbs_g = 1\n" * 1001, "at most 1000"),
        ("[therapy]\nbasal_u_per_h = -1", "basal_u_per_h must be from 0 to 10"),
        ("[therapy]\nweight_kg = true", "weight_kg must be a number"),
        ("[rescue]\nbelow_mgdl = 60\nbelow_mmoll = 3", "below_mgdl is given twice"),
        ("[rescue]\nbelow_mgdl = 3.3", "greater than or equal to 20"),
        ("[meal_log]\nfile = 'none.csv'", "none.csv"),
        ("[meal_log]\nfile = 'log.csv'\nstart_day = 11", "has 10 days from 2024-03-20"),
        ("#" * MAX_FILE_BYTES, "over the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_in_one_line(load, text, message):
    with pytest.raises(InputError, match=message) as caught:
        load(text)
    assert "mine.toml" in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(("header", "message"), [("", "version = 1"), ("version = 2\n", "not 2")])
def test_the_version_is_checked_before_the_keys(load, header, message):
    with pytest.raises(InputError, match=message):
        load("new_key = 1", header)


def test_a_quoted_number_may_have_a_decimal_comma(load):
    scenario = load("[[meals]]\nat = '7:30'\ncarbs_g = '45,5'\n[therapy]\nbasal_u_per_h = '0,875'")
    assert scenario.meals[0].carbs_g == 45.5
    assert scenario.therapy_for(ADULT, 1).basal_u_per_h == 0.875


def test_a_name_keeps_its_text_but_no_control_characters(load):
    assert load('name = "<b>Zoë\\u001b[2J\\n=1"').name == "<b>Zoë\ufffd[2J =1"


@pytest.mark.parametrize(
    ("day", "at", "missed"), [(1, "07:59", 1), (1, "08:00", 0), (2, "07:59", 0), (2, "08:00", 1)]
)
def test_a_meal_outside_the_run_is_not_lost_in_silence(load, day, at, missed):
    scenario = load(f"start = '08:00'\n[[meals]]\nday = {day}\nat = '{at}'\ncarbs_g = 5")
    assert len(scenario.notes) == missed


@pytest.mark.parametrize(
    ("day", "at", "missed"), [(1, "07:00", 0), (2, "07:55", 0), (2, "08:00", 1)]
)
def test_nor_is_a_fault_that_never_strikes(load, day, at, missed):
    scenario = load(f"start = '08:00'\n[[faults]]\nkind = 'occlusion'\nday = {day}\nat = '{at}'")
    assert len(scenario.notes) == missed
    assert len(Simulation([ADULT], scenario).schedules[0].episodes) == 1 - missed


def test_units_are_in_the_key_and_the_units_setting_only_changes_what_is_shown(load):
    scenario = load(
        "units = 'MMOL/l'\n[rescue]\nbelow_mgdl = 60\n"
        "[therapy]\ncorrection_mmoll_per_u = { '00:00' = 2, '6:00 am' = '3' }"
    )
    therapy = scenario.therapy_for(ADULT, 1)
    assert (scenario.units, scenario.rescue.below_mgdl) == ("mmol/L", 60)
    assert therapy.at(355).correction_mgdl_per_u == pytest.approx(36.03, abs=0.01)
    assert therapy.at(360).correction_mgdl_per_u == pytest.approx(54.05, abs=0.01)
    assert therapy.basal_u_per_h == ADULT.therapy.basal_u_per_h


def test_settings_can_be_wrong_by_a_fixed_or_a_random_factor(load):
    fixed = load("[therapy]\ncarb_ratio_factor = 0.7").therapy_for(ADULT, 1)
    assert fixed == ADULT.therapy.scaled(carb_ratio_g_per_u=0.7)
    random = load("[therapy]\nerror_sd = 0.2")
    assert random.therapy_for(ADULT, 1) == random.therapy_for(ADULT, 1)
    assert random.therapy_for(ADULT, 1) != random.therapy_for(ADULT, 2)


def test_a_scenario_extends_a_shipped_one(load):
    scenario = load("Extends = 'realistic'\nDays = 2\n[announcing]\nchance = 0.5")
    assert scenario.meals == load_scenario("standard").meals
    assert (scenario.name, scenario.days, scenario.description) == ("mine", 2, "")
    assert (scenario.announcing.chance, scenario.announcing.count_sd) == (0.5, 0)


def test_a_change_keeps_the_rest_and_forgets_a_command_line_that_no_longer_gives_it():
    realistic = load_scenario("realistic")
    assert realistic.changed(days=2).unannounced().arguments == ("realistic", "--unannounced")
    changed = realistic.changed(sensitivity={"factor": 2})
    assert (changed.sensitivity.factor, changed.sensitivity.daily_swing) == (2, 0.15)
    assert changed.unannounced().arguments == ()


@pytest.mark.parametrize("start_day", ["2", "2024-03-21", "'2024-03-21'"])
def test_a_meal_log_is_found_beside_its_scenario_and_starts_on_the_chosen_day(load, start_day):
    scenario = load(f"days = 10\n[meal_log]\nfile = 'log.csv'\nstart_day = {start_day}")
    assert eaten(scenario) == {750: 55, 8 * 1440 + 1140: 70}
    assert scenario.notes == [
        "The meal log has no meals on 7 of its first 9 days.",
        "The meal log ends on day 9 of 10.",
    ]


def test_a_bare_meal_log_is_a_scenario_of_up_to_a_week(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(LOG)
    assert eaten(load_scenario(path)) == {480: 40, 1440 + 750: 55}
    last = load_scenario(path, start_day="10")
    assert (last.days, last.notes, eaten(last)) == (1, [], {1140: 70})
    assert last.arguments == ("MEAL_LOG", "--start-day=10")


@pytest.mark.parametrize(
    ("name", "message"),
    [("standerd", "standard"), ("no.toml", "no scenario"), ("", "unknown scenario")],
)
def test_an_unknown_scenario_is_named(name, message):
    with pytest.raises(InputError, match=message):
        load_scenario(name)
