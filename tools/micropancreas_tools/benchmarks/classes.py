"""What a trial costs for users' Python classes: one for each patient, and one for all as arrays."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from micropancreas.patients import load_cohort
from micropancreas.trial import run_trial
from micropancreas.units import STEPS_PER_DAY

from ..markdown import table
from ..timing import time_command

_CLASSES = """
import numpy as np
from micropancreas.device.daily import by_minute

class Idle:
    def __init__(self, therapy): pass
    def step(self, minute, glucose_mgdl, carbs_g, delivered_u): return 0.05

class Arrays:
    steps_all_patients = True

    def __init__(self, therapies):
        self.basal_u = by_minute(therapies, "basal_u_per_h") / 12
        self.ratio = by_minute(therapies, "carb_ratio_g_per_u")

    def step(self, minute, glucose_mgdl, carbs_g, delivered_u):
        multiple = np.clip((glucose_mgdl - 80) / 50, 0, 3)
        return multiple * self.basal_u[minute % 1440] + carbs_g / self.ratio[minute % 1440]
"""
_COHORTS = ("builtin", "cambridge", "kanderian")
_FEW_RUNS, _MANY_RUNS, _ARRAY_RUNS = 30, 510, 12_000


def measure(data: Path | None) -> str:
    rows = []
    with TemporaryDirectory() as folder:
        file = Path(folder, "classes.py")
        file.write_text(_CLASSES, encoding="utf-8")
        for cohort in _COHORTS:
            _engine_us(f"{file}:Idle", cohort, _FEW_RUNS)  # Compiles, if need be.
            engine_us = [_engine_us(f"{file}:Idle", cohort, n) for n in (_FEW_RUNS, _MANY_RUNS)]
            sizes = ["--cohort", cohort, "--seeds", _ARRAY_RUNS // len(load_cohort(cohort))]
            took = time_command("trial", "--controller", f"{file}:Arrays", *sizes)
            rate = took.summary["patient_days"] / took.seconds
            rows.append([f"`{cohort}`", *engine_us, f"{rate:,.0f}"])
    header = [f"Engine, µs a step, {runs} runs" for runs in (_FEW_RUNS, _MANY_RUNS)]
    return table(["Cohort", *header, "Array class, patient-days/s, whole command"], rows, 2)


def _engine_us(controller: str, cohort: str, runs: int) -> float:
    seeds = runs // len(load_cohort(cohort))
    started_s = process_time()
    result = run_trial(controller, cohort, seeds=seeds, workers=1)
    return 1e6 * (process_time() - started_s) / (result.patient_days * STEPS_PER_DAY)
