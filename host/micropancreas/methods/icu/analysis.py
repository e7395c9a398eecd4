"""One stay from start to finish: filter it, score it, and forecast under each plan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError, unknown_name
from .filtering import Estimate, Forecast, run_filter
from .scores import LAST_READING, OPEN_LOOP, OPEN_LOOP_RESIDUAL, Scores
from .settings import PAPER, default_networks
from .stay import Infusions, Stay

MAX_FORECAST_HOURS = 48
MAX_PLANS = 6
UNCHANGED = "Rates unchanged"

_SETTINGS = {"default": (default_networks(), 10_000), "paper": ([PAPER], 50_000)}


@dataclass(frozen=True)
class Analysis:
    stay: Stay
    settings: str
    particles: int
    seed: int
    estimate: Estimate
    scores: Scores
    forecasts: dict[str, Forecast]

    def summary(self) -> dict[str, Any]:
        scores, effective = self.scores, self.estimate.effective_pct
        return {
            "stay": self.stay.name,
            "settings": self.settings,
            "particles": self.particles,
            "seed": self.seed,
            "hours": self.stay.end_minute / 60,
            "readings": len(self.stay.readings_mgdl),
            "rmse_mgdl": scores.rmse_mgdl(),
            "coverage_95_pct": scores.coverage_95_pct,
            "band_width_mgdl": scores.band_width_mgdl,
            "baseline_rmse_mgdl": scores.rmse_mgdl(LAST_READING),
            "open_loop_rmse_mgdl": scores.rmse_mgdl(OPEN_LOOP),
            "open_loop_residual_rmse_mgdl": scores.rmse_mgdl(OPEN_LOOP_RESIDUAL),
            "least_effective_particles_pct": min(effective, default=np.nan),
            "left_out": self.stay.unread,
        }


def analyse(
    stay: Stay,
    *,
    settings: str = "default",
    plans: Mapping[str, Infusions] | None = None,
    hours: float = 6,
    particles: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Analysis:
    """`plans` count their minutes from the stay's end. Its last rates hold until they say more."""
    if settings not in _SETTINGS:
        raise unknown_name("settings", settings, _SETTINGS)
    if not 1 / 60 <= hours <= MAX_FORECAST_HOURS:
        raise InputError(f"a forecast must last a minute, and at most {MAX_FORECAST_HOURS} hours")
    if len(plans or {}) > MAX_PLANS:
        raise InputError(f"at most {MAX_PLANS} plans can be compared at once")
    for name, plan in (plans or {}).items():
        if len(plan.minutes) and plan.minutes[0] >= hours * 60:
            raise InputError(f"{name} starts after the forecast's {hours:g} hours; give more hours")
    networks, usual_particles = _SETTINGS[settings]
    particles = usual_particles if particles is None else particles
    evidence = stay.evidence()
    estimate = run_filter(networks, evidence, particles=particles, seed=seed, progress=progress)

    forecasts = {}
    for name, plan in {UNCHANGED: Infusions.steady(*stay.last_rates), **(plans or {})}.items():
        forecasts[name] = estimate.forecast(stay.inputs_under(plan, round(hours * 60)))
    scores = Scores.of(evidence, estimate.predicted_mgdl)
    return Analysis(stay, settings, particles, seed, estimate, scores, forecasts)
