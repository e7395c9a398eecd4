"""The days of a record that a twin is made from, in five-minute steps."""

import datetime
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from micropancreas_fw.messages import STEP_MINUTES

from ..device.decision import MAX_CARBS_G
from ..errors import InputError
from ..records.doses import doses_of
from ..records.record import Floats, Record, nearest
from ..records.settings import Settings, logged_span, scheduled_u, settings_of
from ..scenario.sections import MAX_ENTRIES
from ..scenario.twin import MAX_DAYS
from ..units import MINUTES_PER_DAY, STEPS_PER_DAY, parse_day

USUAL_DAYS = 14
LEAST_DAYS = 3
LEAST_SHARE = 0.7
"""Of the time, there must be readings, on days whose doses were logged."""
BRIDGED_MINUTES = 35
"""Readings that are further apart have a gap between them."""

_GOOD_SHARE = 0.85
_GOOD_DAYS = 7
_LEAST_MEALS_A_DAY = 0.5
_SLOW_SENSOR_MINUTES = 15
# A pump that doses by itself may need no bolus all day, but it changes its rate this often.
_AUTOMATIC_CHANGES_A_DAY = 24
# A record that ends this soon before a day's end still has that day.
_SHORT_DAY_MINUTES = 60
_LONGEST_SEARCH_DAYS = 3660
_POOLED_STEPS = 6


@dataclass(frozen=True)
class Stretch:
    """Each array has one entry a step."""

    record: Record
    first_minute: float
    settings: Settings
    glucose_mgdl: Floats
    """The readings, joined by straight lines. NaN in gaps."""
    read: np.ndarray
    """Whether the step has a reading of its own."""
    basal_u: Floats
    bolus_u: Floats
    carbs_g: Floats
    notes: tuple[str, ...]

    @property
    def days(self) -> int:
        return len(self.read) // STEPS_PER_DAY

    @property
    def first_day(self) -> int:
        return self.record.day_of(self.first_minute)

    @property
    def clock_minute(self) -> int:
        return int(self.record.clock.wall(self.first_minute)) % MINUTES_PER_DAY

    @property
    def sensor_minutes(self) -> int:
        slow = np.median(np.diff(np.flatnonzero(self.read))) * STEP_MINUTES >= _SLOW_SENSOR_MINUTES
        return _SLOW_SENSOR_MINUTES if slow else STEP_MINUTES


def stretch_of(
    record: Record, days: int | None = None, start_day: int | datetime.date | str | None = None
) -> Stretch:
    """The first fortnight that is well logged, or as many days as are; or else those asked for."""
    if days is not None and not LEAST_DAYS <= days <= MAX_DAYS:
        raise InputError(f"a twin takes from {LEAST_DAYS} to {MAX_DAYS} days, not {days}")
    first, last = logged_span(record)
    if start_day is not None:
        first = _start_minute(record, parse_day(start_day), first, last)
    whole_days = min(
        int((last - first + _SHORT_DAY_MINUTES) // MINUTES_PER_DAY), _LONGEST_SEARCH_DAYS
    )
    if record.of("glucose_mgdl").empty:
        raise _too_thin(record, "it has no sensor readings")
    if whole_days < (days or LEAST_DAYS):
        raise _too_thin(
            record,
            f"its readings and doses span {(last - first) / MINUTES_PER_DAY:.1f} days"
            f"{' from that day' * (start_day is not None)}, and {days or LEAST_DAYS} are needed",
        )
    skipped, days = _best_days(record, first, whole_days, days, movable=start_day is None)
    first += skipped * MINUTES_PER_DAY
    steps = days * STEPS_PER_DAY

    doses = doses_of(record, first, steps)
    meals = np.count_nonzero(np.diff((doses.carbs_g > 0) * 1, prepend=0) > 0)
    if meals < _LEAST_MEALS_A_DAY * days:
        raise _too_thin(record, f"it has {meals} meals in {days} days; log one every other day")
    settings = settings_of(record, first + steps * STEP_MINUTES, first)
    minutes = first + STEP_MINUTES * np.arange(steps, dtype=float)
    usual_u = scheduled_u(settings.therapy.basal_u_per_h, record.clock.wall(minutes))
    unknown = np.isnan(doses.basal_u)
    glucose_mgdl, read = _readings(record, minutes)

    notes = []
    if (share := np.isnan(glucose_mgdl).mean()) >= 0.01:
        notes.append(f"The sensor has gaps for {share:.0%} of the time. The twin fills them in.")
    if unknown.mean() >= 0.01:
        notes.append(
            f"Basal insulin is not logged for {unknown.mean():.0%} of the time, "
            "and is taken to follow the settings."
        )
    if not record.of("long_acting_u").empty:
        notes.append("Where no pump's rate is given, the usual long-acting dose acts evenly.")
    basal_u, carbs_g = np.where(unknown, usual_u, doses.basal_u), _helpings_g(doses.carbs_g)
    return Stretch(
        record, first, settings, glucose_mgdl, read, basal_u, doses.bolus_u, carbs_g, tuple(notes)
    )


def _helpings_g(carbs_g: Floats) -> Floats:
    """Extended meals come a step at a time. If a scenario cannot hold them so, they are pooled."""
    if np.count_nonzero(carbs_g) > MAX_ENTRIES:
        steps = np.arange(len(carbs_g))
        into_meal = steps - np.maximum.accumulate(np.where(carbs_g > 0, 0, steps + 1))
        firsts = steps - into_meal.clip(0) % _POOLED_STEPS
        carbs_g = np.bincount(firsts, carbs_g, len(steps)).astype(float)
    return np.minimum(carbs_g.round(1), MAX_CARBS_G)


def _too_thin(record: Record, reason: str) -> InputError:
    return InputError(f"{record.label} is too thin for a twin: {reason}")


def _start_minute(record: Record, day: int | datetime.date, first: float, last: float) -> float:
    if isinstance(day, int):
        index = day - record.day_of(0)
    elif record.start:
        index = (day - record.start).days
    else:
        raise InputError(f"{record.label} has no dates; give the start day as a number")
    earliest, latest = record.day_of(first), record.day_of(last)
    if not earliest <= record.day_of(0) + index <= latest:
        dated = f"; day 1 is {record.start}" if record.start else ""
        raise InputError(
            f"start day {day} is outside {record.label}, "
            f"whose logs all cover its days {earliest} to {latest}{dated}"
        )
    return max(first, float(record.clock.steady(index * MINUTES_PER_DAY)))


def _best_days(
    record: Record, first: float, whole_days: int, days: int | None, movable: bool
) -> tuple[int, int]:
    """How many days to skip, and how many to take."""
    steps = whole_days * STEPS_PER_DAY
    glucose_mgdl, _ = _readings(record, first + STEP_MINUTES * np.arange(steps, dtype=float))
    covered = np.isfinite(glucose_mgdl).reshape(whole_days, -1).mean(axis=1)
    basal_u, bolus_u, _ = (each.reshape(whole_days, -1) for each in doses_of(record, first, steps))
    changes = (np.abs(np.diff(basal_u)) > 1e-4).sum(axis=1)
    dosed = bolus_u.any(axis=1) | (changes >= _AUTOMATIC_CHANGES_A_DAY)
    logged = covered * dosed
    for least_share, fewest_days in (_GOOD_SHARE, _GOOD_DAYS), (LEAST_SHARE, LEAST_DAYS):
        for length in [days] if days else range(min(USUAL_DAYS, whole_days), fewest_days - 1, -1):
            windows = sliding_window_view(logged, length)[: None if movable else 1]
            good = windows.mean(axis=1) >= least_share
            # Blank days are let in only where they cannot be left off an end.
            if not days:
                good &= (windows[:, -1] > 0) & ((windows[:, 0] > 0) | (not movable))
            if good.any():
                return int(good.argmax()), length
    raise _too_thin(
        record,
        f"it has readings for {covered.mean():.0%} of the time, and boluses on {dosed.sum()} of "
        f"{whole_days} days; {days or LEAST_DAYS} days in a row need both for {LEAST_SHARE:.0%} "
        "of the time",
    )


def _readings(record: Record, at: Floats) -> tuple[Floats, np.ndarray]:
    minutes, mgdl = record.series("glucose_mgdl")
    read = np.abs(minutes[nearest(minutes, at)] - at) <= STEP_MINUTES / 2
    apart = np.diff(minutes, prepend=-np.inf, append=np.inf)[np.searchsorted(minutes, at)]
    joined = np.where(read, mgdl[nearest(minutes, at)], np.interp(at, minutes, mgdl))
    return np.where(read | (apart <= BRIDGED_MINUTES), joined, np.nan), read
