"""The speed and memory of trials beside simglucose, and the two bodies' agreement."""

import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple

import loky
import numpy as np

from micropancreas.errors import require_extra
from micropancreas.patients import load_cohort
from micropancreas.scenario import Scenario
from micropancreas.sim import Simulation
from micropancreas.trial import run_trial
from micropancreas_fw.messages import STEP_MINUTES

from ..markdown import table
from ..timing import time_command

_A_DAY_OF_MEALS_G = {"07:03": 45, "09:31": 10, "12:14": 70, "18:00": 80, "21:27": 10}

_FAULTS_TOML = """version = 1
extends = "standard"
faults = [
  { kind = "sensor_dropout", every_day = true, within_minutes = 1300, minutes = 60 },
  { kind = "sensor_compression", every_day = true, within_minutes = 300 },
  { kind = "occlusion", day = 3, within_minutes = 1440, minutes = 180 },
  { kind = "clock_change", day = 7 },
]
"""


class _Trial(NamedTuple):
    controller: str
    runs: int
    cohort: str = "builtin"
    scenario: str = "standard"
    days: int = 7
    workers: int | None = None
    """None is every core."""


_WITH_FAULTS = "four-faults.toml"
_TRIALS = (
    _Trial("firmware", 30),
    _Trial("firmware", 24_000),
    _Trial("firmware", 12_000, "cambridge"),
    _Trial("firmware", 12_000, "kanderian"),
    _Trial("firmware", 6000, scenario="lived"),
    _Trial("firmware", 3000, workers=1),
    _Trial("basal-bolus", 15_000),
    _Trial("basal-bolus", 15_000, scenario=_WITH_FAULTS),
    _Trial("basal-bolus", 30, days=3500),
)


def measure(data: Path | None) -> str:
    require_extra("simglucose", "simglucose")
    with TemporaryDirectory() as folder:
        faults = Path(folder, _WITH_FAULTS)
        faults.write_text(_FAULTS_TOML, encoding="utf-8")
        first = time_command("trial", env={"XDG_CACHE_HOME": folder})  # On Linux and macOS.
        rows = [_time_trial(trial, faults) for trial in _TRIALS]
    theirs = _time_simglucose_day()
    rates = (f"{1 / seconds:.2f}" for seconds in theirs)
    rows.append(["simglucose's own", "`simglucose`", "Its own", "1 × 1", 1, theirs[0], *rates, ""])
    header = ["Controller", "Cohort", "Scenario", "Runs × days", "Cores", "Seconds"]
    gap_mgdl = gaps_from_simglucose_mgdl(_A_DAY_OF_MEALS_G, hours=24).max()
    return (
        f"{table([*header, 'Patient-days/s', 'Per CPU s', 'Peak MB'], rows)}\n\n"
        f"The first `trial`, with nothing yet compiled: {first.seconds:.1f} s. "
        f"Largest gap from simglucose, 30 patients over a day: {gap_mgdl:.3f} mg/dL."
    )


def _time_trial(trial: _Trial, faults: Path) -> list[object]:
    scenario = faults if trial.scenario == _WITH_FAULTS else trial.scenario
    run_trial(trial.controller, trial.cohort, scenario, days=1)  # Compiles it, if need be.
    words = ["--controller", trial.controller, "--cohort", trial.cohort, "--scenario", scenario]
    cores, seeds = trial.workers or loky.cpu_count(), trial.runs // len(load_cohort(trial.cohort))
    took = time_command("trial", *words, "--days", trial.days, "--seeds", seeds, "--workers", cores)
    return [
        f"`{trial.controller}`",
        f"`{trial.cohort}`",
        "`standard`, with four faults" if scenario is faults else f"`{scenario}`",
        f"{trial.runs:,} × {trial.days:,}",
        cores,
        took.seconds,
        *(f"{trial.runs * trial.days / each:,.0f}" for each in (took.seconds, took.cpu_seconds)),
        took.peak_mb,
    ]


def gaps_from_simglucose_mgdl(meals_g: Mapping[str, float], hours: int) -> np.ndarray:
    """Each patient's largest difference from simglucose, given the same meals and insulin."""
    import pandas as pd
    from simglucose.patient.t1dpatient import PATIENT_PARA_FILE, Action, T1DPatient

    scenario = Scenario.parse({"meals": [{"at": at, "carbs_g": g} for at, g in meals_g.items()]})
    grams_at = {meal.at: meal.carbs_g for meal in scenario.meals}
    sim = Simulation(load_cohort("simglucose"), scenario)
    parameters = pd.read_csv(PATIENT_PARA_FILE, index_col="Name")
    rows = [parameters.loc[patient.name] for patient in sim.patients]
    # The same parameters, as plain attributes: looking them up in pandas is most of its time.
    theirs = [
        T1DPatient(SimpleNamespace(**row, Name=row.name), row.filter(like="x0_").to_numpy())
        for row in rows
    ]
    settings = [therapy.at(0) for therapy in sim.therapies]
    basal_u = np.array([each.basal_u_per_h for each in settings]) * STEP_MINUTES / 60
    carb_ratios = np.array([each.carb_ratio_g_per_u for each in settings])

    gaps_mgdl = np.zeros(len(theirs))
    for start in range(0, 60 * hours, STEP_MINUTES):
        delivered_u = sim.step(basal_u + sim.announced_g / carb_ratios)
        for patient, insulin_u in zip(theirs, delivered_u, strict=True):
            for minute in range(start, start + STEP_MINUTES):
                patient.step(Action(CHO=grams_at.get(minute, 0), insulin=insulin_u / STEP_MINUTES))
        glucose_mgdl = [patient.observation.Gsub for patient in theirs]
        gaps_mgdl = np.maximum(gaps_mgdl, abs(sim.glucose_mgdl - glucose_mgdl))
    return gaps_mgdl


def _time_simglucose_day() -> tuple[float, float]:
    from simglucose.actuator.pump import InsulinPump
    from simglucose.controller.basal_bolus_ctrller import BBController
    from simglucose.patient.t1dpatient import T1DPatient
    from simglucose.sensor.cgm import CGMSensor
    from simglucose.simulation.env import T1DSimEnv
    from simglucose.simulation.scenario_gen import RandomScenario
    from simglucose.simulation.sim_engine import SimObj

    environment = T1DSimEnv(
        T1DPatient.withName("adult#001"),
        CGMSensor.withName("GuardianRT", seed=1),
        InsulinPump.withName("Insulet"),
        RandomScenario(datetime(2018, 1, 1), seed=1),
    )
    started, cpu_started = time.perf_counter(), time.process_time()
    SimObj(environment, BBController(), timedelta(days=1), animate=False).simulate()
    return time.perf_counter() - started, time.process_time() - cpu_started
