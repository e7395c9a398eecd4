"""The paper's comparisons, each against the true optimum."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...sim.bergman import Parameters, Policy, Run
from . import problem
from .baselines import guarded, lqr, optimum, untreated
from .training import PAPER, REFINED, UNREPAIRED, Training, train

FIXED_STARTS = 100
_KEPT_RUNS = 30

LABELS = {
    "untreated": "Untreated",
    "lqr": "LQR",
    "unrepaired": "SNAC, unrepaired",
    "snac": "SNAC",
    "integer": "SNAC, integer",
    "refined": "SNAC, refined",
    "guarded": "SNAC, guarded",
    "optimum": "Optimum",
}
TABLE_HEADER = (
    "Case",
    "Controller",
    "Reference nadir",
    "Lowest nadir",
    f"Runs below {problem.HYPOGLYCAEMIA_MGDL}",
    "Cost above optimum, median",
    "Worst",
)


@dataclass(frozen=True)
class Outcome:
    """One controller on one cohort."""

    nadir_mgdl: np.ndarray
    cost_gap_pct: np.ndarray
    first_runs: Run

    def summary(self) -> dict[str, Any]:
        return {
            "runs": len(self.nadir_mgdl),
            "lowest_mgdl": self.nadir_mgdl.min(),
            "runs_below_50": int((self.nadir_mgdl < problem.HYPOGLYCAEMIA_MGDL).sum()),
            "median_cost_gap_pct": np.median(self.cost_gap_pct),
            "worst_cost_gap_pct": self.cost_gap_pct.max(),
        }


@dataclass(frozen=True)
class Case:
    training: Training
    outcomes: dict[str, Outcome]
    integer_error_mgdl: float
    """The furthest that glucose under the integer critic strays from floating point's."""

    def summary(self) -> dict[str, Any]:
        return {
            "integer_error_mgdl": self.integer_error_mgdl,
            "controllers": {name: outcome.summary() for name, outcome in self.outcomes.items()},
        }


@dataclass(frozen=True)
class Study:
    seed: int
    fixed: Case
    """The paper's first case. Its first run is from the reference start."""
    random: Case

    def reference_nadir_mgdl(self, controller: str) -> float:
        return self.fixed.outcomes[controller].nadir_mgdl[0]

    def summary(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            **{f"{n}_nadir_mgdl": self.reference_nadir_mgdl(n) for n in ("snac", "lqr", "optimum")},
            "fixed_parameters": self.fixed.summary(),
            "random_parameters": self.random.summary(),
        }

    def table(self) -> list[list[str]]:
        """Rows under TABLE_HEADER. Glucose is in mg/dL."""
        rows = []
        for case, title in ((self.fixed, "Fixed"), (self.random, "Random")):
            for name, outcome in case.outcomes.items():
                figures = outcome.summary()
                rows.append(
                    [
                        title,
                        LABELS[name],
                        f"{outcome.nadir_mgdl[0]:.1f}" if case is self.fixed else "",
                        f"{figures['lowest_mgdl']:.1f}",
                        f"{figures['runs_below_50']}/{figures['runs']}",
                        _percent(figures["median_cost_gap_pct"]),
                        _percent(figures["worst_cost_gap_pct"]),
                    ]
                )
        return rows


def _percent(value: float) -> str:
    return f"{value:,.{3 if value < 1 else 1 if value < 100 else 0}f}%"


def run_study(
    seed: int = 1, patients: int = 1000, progress: Callable[[float], None] = lambda done: None
) -> Study:
    # A stream of its own, so that no test patient is one that training drew.
    [random] = np.random.default_rng(seed).spawn(1)
    starts = problem.draw_starts(FIXED_STARTS, random)
    starts[:, :1] = problem.REFERENCE_START
    unrepaired = train(False, UNREPAIRED, seed).critic
    progress(0.15)
    fixed = _compare(train(False, PAPER, seed), {"unrepaired": unrepaired}, starts, Parameters())
    progress(0.35)
    refined = train(True, REFINED, seed).critic
    progress(0.6)
    extras: dict[str, Policy] = {"refined": refined, "guarded": guarded(refined)}
    cohort = problem.draw_starts(patients, random), problem.draw_parameters(patients, random)
    return Study(seed, fixed, _compare(train(True, PAPER, seed), extras, *cohort))


def _compare(
    training: Training, extras: dict[str, Policy], starts: np.ndarray, patients: Parameters
) -> Case:
    policies: dict[str, Policy] = {
        "optimum": optimum(starts, patients),
        "untreated": untreated,
        "lqr": lqr(patients),
        "snac": training.critic,
        "integer": training.critic.quantised(),
        **extras,
    }
    costs, glucose_mgdl, outcomes = {}, {}, {}
    for name, policy in policies.items():
        run = problem.run(policy, starts, patients)
        costs[name], glucose_mgdl[name] = problem.cost(run), run.glucose_mgdl
        outcomes[name] = Outcome(
            glucose_mgdl[name].min(axis=0),
            100 * (costs[name] / costs["optimum"] - 1),
            Run(*(part[..., :_KEPT_RUNS].copy() for part in run)),
        )
    error_mgdl = np.abs(glucose_mgdl["integer"] - glucose_mgdl["snac"]).max()
    return Case(training, {n: outcomes[n] for n in LABELS if n in outcomes}, error_mgdl)
