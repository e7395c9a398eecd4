"""oref0 on every body model and on real people's twins. It takes over ten minutes of CPU."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from micropancreas import load_scenario, run_trial
from micropancreas.controllers.oref0 import VERSION

from ..markdown import needs_data, table
from .twins import real_fits, score_on_twins

TRIALS = {
    "UVa/Padova": ("builtin", "standard"),
    "Cambridge": ("cambridge", "outpatient"),
    "Medtronic": ("kanderian", "outpatient"),
}
TWINS = "Real people's twins"
SHOWN = ("time_in_range_pct", "below_70_pct", "below_54_pct")
STORED = Path(__file__).with_suffix(".json")
"""The last whole measurement, for tables that set other controllers beside it."""

Figures = dict[str, dict[str, list[float]]]
"""SHOWN, by one of TRIALS or TWINS, then by "announced" or "unannounced"."""


def measure(data: Path | None) -> str:
    if not (data and (data / "t1d-uom").is_dir()):
        return f"{shown(figures_of('oref0', None))}\n\n{needs_data(TWINS)}"
    figures = figures_of("oref0", data)
    with suppress(PermissionError):
        STORED.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
    return shown(figures)


def stored() -> Figures:
    return json.loads(STORED.read_bytes())


def figures_of(controller: Any, data: Path | None) -> Figures:
    """Any controller in the same runs: seed 1, and the twins too if there is data."""
    return {
        name: {
            "announced": figures_in(name, controller, data, announced=True),
            "unannounced": figures_in(name, controller, data, announced=False),
        }
        for name in ([*TRIALS, TWINS] if data else TRIALS)
    }


def figures_in(name: str, controller: Any, data: Path | None, announced: bool) -> list[float]:
    if data and name == TWINS:
        scores = score_on_twins({name: controller}, real_fits(data), announced)[name]
    else:
        cohort, life = TRIALS[name]
        scenario = load_scenario(life) if announced else load_scenario(life).unannounced()
        scores = run_trial({name: controller}, cohort, scenario).overall(name)
    return [round(scores[key], 2) for key in SHOWN]


def shown(figures: Figures) -> str:
    rows = [
        [name, *(" / ".join(f"{value:.1f}" for value in values) for values in each.values())]
        for name, each in figures.items()
    ]
    header = [f"oref0 {VERSION}: in range / below 70 / below 54, %", "Meals announced", "Not"]
    return table(header, rows)
