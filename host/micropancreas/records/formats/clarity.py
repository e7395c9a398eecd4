"""Dexcom Clarity's CSV export."""

from ...files.cells import Table
from ...files.layouts import Layout
from ..identity import PERSON, name_in, several_people
from ..insulin import LONG_ACTING
from ..part import Hints, Part
from .columns import add_amounts, add_insulin, add_readings, count_blanks
from .timing import row_minutes

LAYOUT = Layout(
    "Dexcom Clarity",
    {
        "time": "(timestamp|zeitstempel).*",
        "event": "eventtype|ereignis(typ|art)",
        "glucose": "(glucosevalue|glukosewert).*",
    },
    {
        "subtype": "eventsubtype|ereignis(sub|unter)(typ|art)",
        "insulin": "insulin(value|wert).*",
        "carbs": "(carbvalue|kohlenhydrat).*",
        "name": "patient(en)?info.*",
        "person": PERSON,
    },
)


def read(table: Table, part: Part, hints: Hints) -> None:
    named = table.where(table.has("name"))
    facts = dict.fromkeys(zip(named.words("event"), named.text("name"), strict=True))
    if len(facts) > len({fact for fact, _ in facts}):
        raise several_people(table.path, "its names")
    part.person = name_in(" ".join(name for _, name in facts)) or str(part.path)
    # The undated rows hold the name, the device and the alerts' thresholds.
    table = table.where(table.has("time") | (table.words("event") == "egv"))
    minutes = row_minutes(table, part, hints)
    sensor = table.says("event", "^(egv|gsw)$")
    table.reject(~sensor & table.has("glucose"), "calibration or alert, not a sensor reading")
    readings = table.where(sensor)
    unit = readings.glucose_unit("glucose", hints.unit)
    add_readings(readings, part, "glucose", minutes[sensor], unit)
    blank = table.says("event", "^(egv|insulin|carbs)$") & ~table.has("glucose", "insulin", "carbs")
    count_blanks(table, part, blank)
    add_insulin(table, part, "insulin", minutes, table.says("subtype", LONG_ACTING))
    add_amounts(table, part, "carbs", minutes, "carbs_g")
