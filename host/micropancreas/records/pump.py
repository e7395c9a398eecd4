"""The basal rate that a pump really ran, from its schedule and all that overrode it."""

import math
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..units import MINUTES_PER_DAY
from .profiles import Store, Switch
from .rates import Rates
from .record import Clock, Floats

MOST_U_PER_H = 50

# Exports round the ends of their spans to the minute.
_SLIVER_MINUTES = 1.5
_LEAST_MINUTES_TO_FILL = 60


class Span(NamedTuple):
    """A rate that holds for a time, or until the next span. One of no length only cancels."""

    start: float
    length_min: float
    u_per_h: float = math.nan
    share: float = math.nan
    """Of the scheduled rate. Where that is known, this goes before `u_per_h`."""


@dataclass
class PumpLog:
    stores: list[Store] = field(default_factory=list)
    switches: list[Switch] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    daily_basal_u: dict[float, float] = field(default_factory=dict)
    """The pump's own total for the day that starts at each minute."""

    def extend(self, other: "PumpLog", clock: Clock) -> None:
        """Take the spans and totals of a log that goes by `clock`."""
        spans = other.spans
        if clock.ahead_min.any():
            starts = clock.steady(np.array([span.start for span in spans])).tolist()
            spans = [Span(at, *span[1:]) for at, span in zip(starts, spans, strict=True)]
        self.spans += spans
        self.daily_basal_u |= {clock.steady(day): u for day, u in other.daily_basal_u.items()}

    def add_spans(self, starts: Floats, lengths_min: Floats, u_per_h: Floats) -> None:
        rows = np.column_stack([starts, lengths_min, u_per_h])
        self.spans += (Span(*row) for row in rows[~np.isnan(rows).any(axis=1)].tolist())

    def delivered(self, schedule: Rates) -> Rates:
        spans = np.fromiter(chain.from_iterable(self.spans), float).reshape(-1, len(Span._fields))
        # Of those that start together, the longest holds: a cancellation comes before a new rate.
        starts, lengths, u_per_h, shares = spans[np.argsort(spans[:, 1], kind="stable")].T
        relative = Rates.spans(starts, lengths, shares).times(schedule)
        rates = relative.over(Rates.spans(starts, lengths, u_per_h)).over(schedule).changes()
        sliver = np.isnan(rates.values) & (np.diff(rates.minutes, append=np.inf) < _SLIVER_MINUTES)
        return Rates(rates.minutes[~sliver], rates.values[~sliver])

    def unlisted(self, listed: Rates, last_minute: float) -> Rates:
        """What each day's total has beyond the `listed` rates, spread over their gaps."""
        starts, totals_u = np.array(sorted(self.daily_basal_u.items()), float).reshape(-1, 2).T
        lengths = np.clip(last_minute - starts, 0, MINUTES_PER_DAY)
        edges = np.column_stack([starts, starts + lengths]).ravel()
        known_min, known_u = (each[::2] for each in listed.known_between(edges))
        gaps_min = lengths - known_min
        wide = gaps_min >= _LEAST_MINUTES_TO_FILL
        u_per_h = np.maximum(totals_u - known_u, 0)[wide] * 60 / gaps_min[wide]
        return Rates.spans(starts[wide], lengths[wide], u_per_h)
