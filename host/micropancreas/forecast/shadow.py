"""Run the firmware beside a record. It is told of the doses that were given; its own are noted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from micropancreas_fw.messages import ANSWER_WORDS, STEP_MINUTES

from ..device.build import Build
from ..device.therapy import Therapy
from ..errors import InputError
from ..metrics import metrics
from ..records.record import Floats, Record, nearest
from .decisions import decisions_of, summarise_decisions
from .feed import Feed, feed_of
from .score import HORIZONS, WARNING_COUNTS, Pairs, pair, score, score_warnings, warning_rates

_COUNTS = ("forecasts_30", "forecasts_60", *WARNING_COUNTS)


class Board(Protocol):
    """As much of `micropancreas_hil.board.Board` as a forecast needs."""

    def configure(self, therapy: Therapy, new_patient: bool) -> object: ...

    def step_words(self, request: Sequence[int]) -> Sequence[int]: ...


@dataclass(frozen=True)
class Forecast:
    feed: Feed
    pairs: dict[int, Pairs]
    """By horizon, in minutes."""
    scores: dict[str, float]
    metrics: dict[str, float]
    """The consensus metrics of the whole record's glucose."""
    decisions: pd.DataFrame
    """Each step's dose, reason and alarms, beside the insulin that the person was given."""

    @property
    def record(self) -> Record:
        return self.feed.record

    def frame(self) -> pd.DataFrame:
        """One row for each scored forecast."""
        frames = [
            pd.DataFrame({"horizon_min": horizon, **vars(pairs)})
            for horizon, pairs in self.pairs.items()
        ]
        return pd.concat(frames, ignore_index=True)


def forecast(
    record: Record,
    *,
    therapy: Therapy | None = None,
    weights: Build | Path | str | None = None,
    policy: Any = None,
    board: Board | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Forecast:
    """Score the firmware's forecasts on one record, in compiled code or on an open `board`."""
    if board is not None and (weights is not None or policy is not None):
        raise InputError(
            "an open board has its weights and policy already; give them to open_board"
        )
    feed = feed_of(record, therapy)
    if board is None:
        build = Build.of(weights)
        answers = _replay(build if policy is None else replace(build, policy=policy), feed)
    else:
        answers = _ask(board, feed, progress)
    pairs = {horizon: pair(feed, answers, horizon) for horizon in HORIZONS}
    if not any(len(each.minute) for each in pairs.values()):
        raise InputError(
            f"{record.label} has too few readings: a forecast is scored against one taken "
            "30 or 60 minutes later"
        )
    scores = {key: value for h in HORIZONS for key, value in score(pairs[h], h).items()}
    scores |= score_warnings(feed, answers)
    return Forecast(feed, pairs, scores, metrics(evenly(record)[1]), decisions_of(feed, answers))


def mean_scores(forecasts: Sequence[Forecast]) -> dict[str, float]:
    """Each score's mean over people, who count equally. Counts and warnings are pooled."""
    means = {}
    for key in forecasts[0].scores:
        known = [each.scores[key] for each in forecasts if not math.isnan(each.scores[key])]
        means[key] = sum(known) if key in _COUNTS else fmean(known or [math.nan])
    means |= warning_rates(means)
    for horizon in HORIZONS:
        naive = means[f"baseline_rmse_{horizon}_mgdl"]
        means[f"rmse_{horizon}_ratio"] = means[f"rmse_{horizon}_mgdl"] / naive if naive else np.nan
    return means


def summarise(forecasts: Sequence[Forecast]) -> dict[str, Any]:
    """What summary.json holds."""
    records = {
        each.record.label: {
            **mean_scores([each]),
            "metrics": each.metrics,
            "sources": each.record.sources,
            "events": each.record.events["kind"].value_counts(sort=False).to_dict(),
            "dropped": each.record.drops.counts,
            "notes": each.record.notes,
            "therapy": each.feed.settings.summary(),
            "decisions": summarise_decisions(each.decisions),
        }
        for each in forecasts
    }
    return {**mean_scores(forecasts), "records": records}


def evenly(record: Record) -> tuple[Floats, Floats]:
    """The nearest reading every five minutes, so that extra scans weigh no more. NaN in gaps."""
    minutes, mgdl = record.series("glucose_mgdl")
    interval = np.quantile(np.diff(minutes), 0.75) if len(minutes) > 1 else 0
    grid = np.arange(minutes[0], minutes[-1] + STEP_MINUTES / 2, STEP_MINUTES)
    near = nearest(minutes, grid)
    reach = np.clip(interval / 2 + 0.5, STEP_MINUTES / 2, 8)
    return grid, np.where(np.abs(minutes[near] - grid) <= reach, mgdl[near], np.nan)


def _replay(build: Build, feed: Feed) -> NDArray[np.int32]:
    from ..firmware import FirmwareBatch

    batch = FirmwareBatch([feed.told[0][1]], build)
    answers: list[NDArray[np.int32]] = []
    for steps, therapy in feed.told:
        if answers:
            batch.configure(therapy)
        answers.append(batch.replay(feed.requests[steps]))
    for tally in batch.tallies:
        if tally.failure:
            raise InputError(f"the policy failed on {feed.record.label}: {tally.failure}")
    return np.concatenate(answers)


def _ask(board: Board, feed: Feed, progress: Callable[[float], None]) -> NDArray[np.int32]:
    answers = np.empty((len(feed.requests), ANSWER_WORDS), np.int32)
    for stretch, (steps, therapy) in enumerate(feed.told):
        board.configure(therapy, new_patient=stretch == 0)
        for step in range(len(answers))[steps]:
            answers[step] = board.step_words(feed.requests[step].tolist())[:ANSWER_WORDS]
            progress(step / len(answers))
    return answers
