"""An ICU stay, and plans for its infusions."""

from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...units import MINUTES_PER_DAY, GlucoseUnit
from .equations import infusion_inputs
from .network import Evidence

MAX_DAYS = 180
MAX_READINGS = 60_000
MAX_INSULIN_U_PER_H = 100
MAX_DEXTROSE_G_PER_H = 200
MAX_INSULIN_BOLUS_U = 50
MAX_DEXTROSE_BOLUS_G = 100
GLUCOSE_RANGE_MGDL = (10, 2000)
WEIGHT_RANGE_KG = (2, 400)


@dataclass(frozen=True)
class Infusions:
    """Each rate holds from its minute until the next. NaN is no change; both start at zero."""

    minutes: np.ndarray
    insulin_u_per_h: np.ndarray
    dextrose_g_per_h: np.ndarray
    boluses: np.ndarray | None = None
    """[2, minutes]: insulin in U and dextrose in g, pushed into a vein on top of the rates."""

    def __post_init__(self) -> None:
        if np.any(np.diff(self.minutes, prepend=0) < 0):
            raise InputError("the minutes of infusions must be in order, and not negative")
        for name, rates, most in (
            ("insulin_u_per_h", self.insulin_u_per_h, MAX_INSULIN_U_PER_H),
            ("dextrose_g_per_h", self.dextrose_g_per_h, MAX_DEXTROSE_G_PER_H),
        ):
            if len(rates) != len(self.minutes) or np.any((rates < 0) | (rates > most)):
                raise InputError(f"{name} must be from 0 to {most}, with one rate for each minute")

    @classmethod
    def steady(cls, insulin_u_per_h: float, dextrose_g_per_h: float) -> "Infusions":
        return cls(*np.array([[0], [insulin_u_per_h], [dextrose_g_per_h]]))

    def at(self, minutes: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        """[2, minutes]: insulin in U/h and dextrose in g/h, starting from `before` or zero."""
        held = []
        columns = self.insulin_u_per_h, self.dextrose_g_per_h
        for rates, first in zip(columns, (0, 0) if before is None else before, strict=True):
            known = ~np.isnan(rates)
            changes = np.searchsorted(self.minutes[known], minutes, side="right")
            held.append(np.append(first, rates[known])[changes])
        return np.array(held)

    def given(self, minutes: int, before: np.ndarray | None = None) -> np.ndarray:
        """The same for each of the first `minutes`, with each bolus as one minute's rate."""
        rates = self.at(np.arange(minutes), before).astype(float)
        if self.boluses is not None:
            due = self.minutes < minutes
            np.add.at(rates.T, self.minutes[due].astype(int), 60 * self.boluses.T[due])
        return rates


@dataclass(frozen=True)
class Stay:
    name: str
    weight_kg: float
    infusions: Infusions
    reading_minutes: np.ndarray
    """Whole minutes, in order."""
    readings_mgdl: np.ndarray
    unit: GlucoseUnit = "mg/dL"
    """The one that its file used, and that its report uses unless told otherwise."""
    unread: tuple[str, ...] = ()
    """What its file holds that may matter, but that the model does not use."""

    def __post_init__(self) -> None:
        if not WEIGHT_RANGE_KG[0] <= self.weight_kg <= WEIGHT_RANGE_KG[1]:
            raise InputError("weight_kg must be from {} to {}".format(*WEIGHT_RANGE_KG))
        if not 1 <= len(self.readings_mgdl) <= MAX_READINGS:
            raise InputError(f"{self.name} must have from 1 to {MAX_READINGS:,} glucose readings")
        if self.end_minute > MAX_DAYS * MINUTES_PER_DAY:
            raise InputError(f"{self.name} is longer than the limit of {MAX_DAYS} days")

    @property
    def end_minute(self) -> int:
        return int(np.max(self.infusions.minutes, initial=self.reading_minutes[-1]))

    @property
    def last_rates(self) -> np.ndarray:
        return self.infusions.at(np.array([self.end_minute]))[:, 0]

    def inputs_under(self, plan: Infusions, minutes: int) -> np.ndarray:
        """The equations' inputs after the end. A bolus in the last minute has yet to act."""
        rates = plan.given(minutes, before=self.last_rates)
        rates[:, 0] += self.infusions.given(self.end_minute + 1)[:, -1] - self.last_rates
        return infusion_inputs(rates[0], rates[1], self.weight_kg)

    def evidence(self) -> Evidence:
        insulin, dextrose = self.infusions.given(self.end_minute)
        inputs = infusion_inputs(insulin, dextrose, self.weight_kg)
        return Evidence(inputs, self.reading_minutes, self.readings_mgdl)
