"""A log of meals, as people type one."""

from datetime import date

import pytest

from micropancreas.errors import InputError
from micropancreas.records import read_meals
from micropancreas.scenario import load_scenario


def test_a_meal_log_counts_from_the_midnight_before_its_first_meal(save):
    rows = "14.03.2024;7:30;45,5;7\n13.03.2024;19:00;60;\n12.03.2024;9:00;;6\n"
    log = read_meals(save("meals.csv", "Date;Time;Carbs (g);Glucose\n" + rows))
    assert (log.start, log.days) == (date(2024, 3, 13), 2)
    assert (log.minute.tolist(), log.carbs_g.tolist()) == ([1140, 1890], [60, 45.5])


@pytest.mark.parametrize(
    "text",
    [
        "Day,Time,CHO\n1,07:30,45\n1,19:00,60\n2,07:30,45",
        "day,minute,grams\n1,450,45\n1,1140,60\n2,450,45",
        "day,minute,grams\n1,450,45\n1,1140,60\n2,1890,45",
        "date,hour,minute,carbs\n2024-03-13,7,30,45\n2024-03-13,19,0,60\n2024-03-14,7,30,45",
        "date,minute,carbs\n2024-03-13 7:30,0,45\n2024-03-13 19:00,690,60\n2024-03-14 7:30,1,45",
        "Day,Date,Time,Net carbs,grams\nWed,13/3/24,7:30,45,1\n,,19:00,60,\nThu,14/3/24,7:30,45,",
        "date,time,carbs\n13/3/24,7:00,0\n,7:30,45\n,19:00,60\n14/3/24,7:00,0\n,7:30,45",
        "timestamp,carbs\n1710315000,45\n1710356400,60\n1710401400,45",
    ],
)
def test_a_meal_log_may_tell_the_time_in_any_usual_way(save, text):
    log = read_meals(save("meals.csv", text))
    assert (log.minute.tolist(), log.carbs_g.tolist()) == ([450, 1140, 1890], [45, 60, 45])


def test_clock_times_alone_are_one_day(save):
    log = read_meals(save("meals.csv", "Time,Carbs\n7:30 am,45\n19:00,60\n"))
    assert (log.start, log.minute.tolist()) == (None, [450, 1140])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,carbs\n19:00,45\n07:30,60", "line 3: .*add a date or day column"),
        ("time,carbs\n450,45", "must be named minute"),
        ("time,food,grams\n07:30,rice,200", "the food's weight"),
        ("date,time,carbs\n13/3/24,7:00,5\n13/3/24,8:00,5\n,9:00,5", "line 4: not a date"),
        ("days: 2", r"no meal log.*\.toml"),
    ],
)
def test_a_meal_log_that_leaves_doubt_is_refused_with_the_remedy(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_meals(save("meals.csv", text))


@pytest.mark.parametrize("carbs", ["400.1", "-5", "some", "4,5"])
def test_a_typing_error_in_a_meal_log_is_refused_with_its_line(save, carbs):
    with pytest.raises(InputError, match="line 3"):
        read_meals(save("meals.csv", f"time,carbs\n2024-03-13 8:00,400\n2024-03-13 9:00,{carbs}\n"))


@pytest.mark.parametrize("header", ["Humalog", "dose2", "Servings", "duration", "Units", "Fat (%)"])
def test_a_column_that_may_matter_is_named_unless_it_is_empty(save, header):
    assert header in read_meals(save("a.csv", f"minute,carbs,{header}\n0,5,2")).drops.describe()[0]
    assert not read_meals(save("a.csv", f"minute,carbs,{header}\n0,5,")).drops.total


@pytest.mark.parametrize(
    "text",
    [
        "date,time,am/pm,carbs_g\n2024-03-01,12:30,am,45\n2024-03-01,6:30,PM,80",
        "timestamp,,carbs_g\n2024-03-01 0:30,am,45\n2024-03-01 18:30,pm,80",
        "time,period,carbs_g\n12:30,a.m.,45\n6:30,p.m.,80",
        "day,hour,minute,half,carbs_g\n1,12,30,am,45\n1,6,30,pm,80",
    ],
)
def test_am_and_pm_may_have_a_column_of_their_own(save, text):
    assert read_meals(save("meals.csv", text)).minute.tolist() == [30, 1110]


@pytest.mark.parametrize(("start_day", "first_g"), [(None, 30), (3, 30), (5, 50)])
def test_a_start_day_is_the_logs_own_number_for_it(save, start_day, first_g):
    path = save("meals.csv", "day,time,carbs_g\n3,07:30,30\n4,07:30,40\n5,07:30,50\n")
    ((_, meal),) = load_scenario(path, start_day=start_day).meals_on(range(1))
    assert meal.carbs_g == first_g
    with pytest.raises(InputError, match="3 days from day 3"):
        load_scenario(path, start_day=2)


def test_a_row_of_totals_is_no_meal(save):
    log = read_meals(save("meals.csv", "date,time,carbs\n2024-03-13,7:30,45\nTotal,,45"))
    assert (log.carbs_g.tolist(), log.drops.total) == ([45], 1)
