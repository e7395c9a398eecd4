"""A logbook's back-test against simple baselines, and its chart for the coming days."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from ...errors import InputError, unknown_name
from .adaptive import Adaptive
from .logbook import Logbook
from .paper import BLOCK_DAYS, NearestLikelihood, anneal, baum_welch
from .prediction import RANGE_PCT, Prediction

METHODS = {
    "adaptive": "Adaptive HMM",
    "paper": "Paper's rule, annealing",
    "baum-welch": "Paper's rule, Baum–Welch",
}
WEEK_MEDIAN, YESTERDAY = "Seven-day median", "Yesterday's dose"
SLOT_MEDIAN, LAST_DAY = "Per-slot median", "Last training day"
MIN_DAYS, MAX_BACKTEST_DAYS, MIN_TRAINING_DOSES = 18, 45, 10
MAX_DAYS_AHEAD = 90

_WEEK = 7

Period = Literal["first", "last"]


def train(
    history: Logbook, method: str = "adaptive", seed: int = 0
) -> Adaptive | NearestLikelihood:
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if not len(history):
        raise InputError(f"{history.name} records no insulin")
    if method == "adaptive":
        return Adaptive(history)
    fit = partial(anneal, seed=seed) if method == "paper" else baum_welch
    return NearestLikelihood(history, fit)


@dataclass(frozen=True)
class Task:
    """One kind of prediction in a back-test, with its mean error and each simple rule's."""

    name: str
    prediction: Prediction
    mae_u: float
    baselines_mae_u: dict[str, float]

    @property
    def best_baseline(self) -> tuple[str, float]:
        return min(self.baselines_mae_u.items(), key=lambda rule: rule[1])


@dataclass(frozen=True)
class Backtest:
    training: Logbook
    test: Logbook
    next_dose: Prediction
    """Each test dose, predicted from what was known by then."""
    days_ahead: Prediction
    """All test days, predicted from the training days alone."""

    @property
    def next_dose_baselines(self) -> dict[str, np.ndarray]:
        doses = np.concatenate([self.training.doses_u[-_WEEK:], self.test.doses_u[:-1]])
        weeks = np.lib.stride_tricks.sliding_window_view(doses, _WEEK, axis=0)
        return {WEEK_MEDIAN: np.median(weeks, axis=-1), YESTERDAY: weeks[..., -1]}

    @property
    def days_ahead_baselines(self) -> dict[str, np.ndarray]:
        doses = self.training.doses_u
        median = np.quantile(doses, 0.5, axis=0, method="lower")
        return {SLOT_MEDIAN: median, LAST_DAY: doses[-1]}

    @property
    def tasks(self) -> list[Task]:
        """Days ahead comes first, as that is what a chart of the coming days does."""
        return [
            Task(name, own, self.mae_u(own.dose_u), {x: self.mae_u(u) for x, u in rules.items()})
            for name, own, rules in (
                ("Days ahead", self.days_ahead, self.days_ahead_baselines),
                ("Next dose", self.next_dose, self.next_dose_baselines),
            )
        ]

    def mae_u(self, predicted_u: np.ndarray) -> float:
        """Over every slot of every test day, empty ones included."""
        return float(np.abs(predicted_u - self.test.doses_u).mean())


def _no_chart(logbook: Logbook, reason: str) -> InputError:
    """Lines that were left out may be the real cause."""
    left_out = "; ".join(logbook.drops.describe())
    return InputError(f"{logbook.name} {reason}" + (f". Left out: {left_out}" if left_out else ""))


def backtest(
    logbook: Logbook, method: str = "adaptive", period: Period = "first", seed: int = 0
) -> Backtest:
    """Train on two thirds of the first or last 45 days, and test on the rest of them."""
    if period not in ("first", "last"):
        raise unknown_name("period", period, ("first", "last"))
    if not logbook.doses_u.any():
        raise _no_chart(logbook, "records no regular insulin, so there is nothing to chart")
    if len(logbook) < MIN_DAYS:
        reason = f"records insulin on only {len(logbook)} days; a chart needs {MIN_DAYS}"
        raise _no_chart(logbook, reason)
    # Both parts are whole three-day blocks, so that every method is tested on the same days.
    days = min(len(logbook), MAX_BACKTEST_DAYS) // (3 * BLOCK_DAYS) * 3 * BLOCK_DAYS
    window = logbook[:days] if period == "first" else logbook[-days:]
    training, test = window[: days * 2 // 3], window[days * 2 // 3 :]
    if (doses := np.count_nonzero(training.doses_u)) < MIN_TRAINING_DOSES:
        other = "last" if period == "first" else "first"
        raise _no_chart(
            logbook,
            f"has only {doses} doses of regular insulin to learn from between "
            f"{training.dates[0]} and {training.dates[-1]}; a chart needs {MIN_TRAINING_DOSES}"
            + (f" (--period {other} uses other days)" if len(logbook) > days else ""),
        )
    model = train(training, method, seed)
    days_ahead = model.days_ahead(len(test))
    return Backtest(training, test, model.follow(test), days_ahead)


@dataclass(frozen=True)
class Chart:
    logbook: Logbook
    method: str
    backtest: Backtest
    coming: Prediction
    """[days, slots], from the day after the logbook ends."""

    @property
    def coming_dates(self) -> np.ndarray:
        return self.logbook.dates[-1] + np.arange(1, 1 + len(self.coming.dose_u))

    def summary(self) -> dict[str, Any]:
        tested = self.backtest
        return {
            "logbook": self.logbook.name,
            "method": self.method,
            "days": len(self.logbook),
            "readings": np.isfinite(self.logbook.glucose_mgdl).sum(),
            "training_days": len(tested.training),
            "test_days": len(tested.test),
            "mae_u": tested.mae_u(tested.next_dose.dose_u),
            "baseline_mae_u": tested.mae_u(tested.next_dose_baselines[WEEK_MEDIAN]),
            "yesterday_mae_u": tested.mae_u(tested.next_dose_baselines[YESTERDAY]),
            f"coverage_{RANGE_PCT}_pct": tested.next_dose.coverage_pct(tested.test.doses_u),
            "days_ahead_mae_u": tested.mae_u(tested.days_ahead.dose_u),
            "baseline_days_ahead_mae_u": tested.mae_u(tested.days_ahead_baselines[SLOT_MEDIAN]),
            "last_day_days_ahead_mae_u": tested.mae_u(tested.days_ahead_baselines[LAST_DAY]),
            "left_out": self.logbook.drops.counts,
        }


def predict_chart(
    logbook: Logbook,
    *,
    days: int = 7,
    method: str = "adaptive",
    period: Period = "first",
    seed: int = 0,
) -> Chart:
    if not 1 <= days <= MAX_DAYS_AHEAD:
        raise InputError(f"a chart must be from 1 to {MAX_DAYS_AHEAD} days long")
    tested = backtest(logbook, method, period, seed)
    unfinished = int(_ends_early(logbook))
    ahead = train(logbook[: len(logbook) - unfinished], method, seed).days_ahead(unfinished + days)
    return Chart(logbook, method, tested, Prediction(*(part[unfinished:] for part in ahead)))


def _ends_early(logbook: Logbook) -> bool:
    """Whether the record stops before a dose that is usual. That dose was not skipped."""
    written = (logbook.doses_u[-1] > 0) | np.isfinite(logbook.glucose_mgdl[-1])
    reached = np.logical_or.accumulate(written[::-1])[::-1]
    usual = np.median(logbook.doses_u[-1 - _WEEK : -1], axis=0) > 0
    return bool((usual & ~reached).any())
