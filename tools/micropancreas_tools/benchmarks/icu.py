"""The ICU filter: errors on synthetic and real stays, leave-one-stay-out, with time and memory."""

import time
import tracemalloc
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from micropancreas.methods.icu import (
    Network,
    Stay,
    analyse,
    read_stay,
    run_filter,
    synthetic_stays,
    tuning,
)
from micropancreas.methods.icu.scores import (
    FILTER,
    LAST_READING,
    OPEN_LOOP,
    OPEN_LOOP_RESIDUAL,
    Scores,
)
from micropancreas.methods.icu.settings import PAPER, TUNED, default_networks

from ..markdown import needs_data, table

_BASELINES = (LAST_READING, OPEN_LOOP, OPEN_LOOP_RESIDUAL)
_PATIENTS = 100
_PARTICLES = 10_000


def measure(data: Path | None) -> str:
    paths = sorted(data.glob("icu/*.csv")) if data else []
    stays = [replace(read_stay(path), name=path.stem) for path in paths]
    real = _real(stays) if stays else needs_data("The real stays")
    return "\n\n".join([_synthetic(), real, _cost(stays)])


def _score(stay: Stay, networks: Sequence[Network]) -> tuple[Scores, float]:
    """The scores, and the lowest effective sample size in percent."""
    evidence = stay.evidence()
    estimate = run_filter(networks, evidence, particles=_PARTICLES, paths=False)
    return Scores.of(evidence, estimate.predicted_mgdl), estimate.effective_pct.min()


def _comparison(label: str, filters: dict[str, list[tuple[Scores, float]]]) -> str:
    def errors(scores: Sequence[Scores], method: str) -> list[float]:
        each = [part.rmse_mgdl(method) for part in scores]
        return [Scores.pooled(scores).rmse_mgdl(method), float(np.mean(each))]

    rows: list[list[object]] = []
    for name, results in filters.items():
        scores, effective = zip(*results, strict=True)
        pooled = Scores.pooled(scores)
        band = f"{pooled.coverage_95_pct:.1f}%", f"{pooled.band_width_mgdl:.0f}"
        rows.append([name, *errors(scores, FILTER), *band, f"{min(effective):.2f}%"])
    rows += [[method, *errors(scores, method), "", "", ""] for method in _BASELINES]
    header = ["RMSE, pooled", "Mean of stays", "In 95% band", "Band width", "Fewest effective"]
    return table([label, *header], rows)


def _synthetic() -> str:
    tables = []
    for care in "nursed", "stress":
        stays = synthetic_stays(_PATIENTS, care, seed=1)
        filters = {"Default": default_networks(), "Paper's settings": [PAPER]}
        results = {name: [_score(s, networks) for s in stays] for name, networks in filters.items()}
        tables.append(_comparison(f"{_PATIENTS} synthetic patients, {care}", results))
    return "\n\n".join(tables)


def _real(stays: Sequence[Stay]) -> str:
    surveys = [tuning.survey(stay) for stay in stays]
    folds = [tuning.fit(surveys[:left] + surveys[left + 1 :]) for left in range(len(stays))]
    unseen = [_score(stay, default_networks(f)) for stay, f in zip(stays, folds, strict=True)]
    filters = {
        "Default, leave-one-stay-out": unseen,
        "Default as shipped, fitted on all": [_score(stay, default_networks()) for stay in stays],
        "Paper's settings": [_score(stay, [PAPER]) for stay in stays],
    }
    each_stay = [
        [
            stay.name,
            len(scores.readings_mgdl),
            *map(scores.rmse_mgdl, (FILTER, *_BASELINES)),
            f"{scores.coverage_95_pct:.0f}%",
        ]
        for stay, (scores, _) in zip(stays, unseen, strict=True)
    ]
    fitted = tuning.fit(surveys)
    refit = "the shipped settings" if fitted == TUNED else f"other settings: `{fitted}`"
    return "\n\n".join(
        [
            _comparison(f"{len(stays)} real stays", filters),
            table(["Stay left out", "Forecasts", "Default", *_BASELINES, "In 95% band"], each_stay),
            f"Fitting on all {len(stays)} stays gives {refit}.",
        ]
    )


def _cost(stays: Sequence[Stay]) -> str:
    """Filtering, smoothing and one forecast, on one core."""
    day = synthetic_stays(1, seed=1)[0]
    longest = max([day, *stays], key=lambda stay: stay.end_minute)
    rows = []
    for stay, settings in (day, "default"), (longest, "default"), (day, "paper"):
        started = time.process_time()
        particles = analyse(stay, settings=settings).particles
        seconds = time.process_time() - started
        tracemalloc.start()
        analyse(stay, settings=settings)
        peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        hours = f"{stay.end_minute / 60:.0f}"
        rows.append([settings, hours, f"{particles:,}", f"{seconds:.2f}", peak_mb])
    return table(["Settings", "Hours", "Particles", "CPU seconds", "Peak memory, MB"], rows)
