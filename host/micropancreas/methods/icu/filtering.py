"""Filtering, smoothing and forecasting with one network, or with several that compete."""

from collections import deque
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from .network import Evidence, Network
from .particles import Particles

MIN_PARTICLES, MAX_PARTICLES = 100, 1_000_000
PATH_STEP_MINUTES = 10
SMOOTHING_LAG_MINUTES = 360
_PATH_SAMPLE = 2000
_TAIL_SHARE = 0.025
_SWITCH_CHANCE = 0.002


class Band(NamedTuple):
    """A mean with its 2.5th and 97.5th percentiles."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _band(samples: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """[3, ...] for a mixture, from equally large samples [..., particles] of its parts."""
    count = samples[0].shape[-1]
    ends = pairwise(round(count * share) for share in accumulate(weights.tolist(), initial=0))
    pool = np.concatenate([s[..., : b - a] for s, (a, b) in zip(samples, ends, strict=True)], -1)
    pool.sort()
    tail = int(count * _TAIL_SHARE)
    return np.array([pool.sum(axis=-1) / count, pool[..., tail], pool[..., -1 - tail]], np.float32)


class _Bank:
    """Each network keeps its own particles, so one that is out of favour can come back."""

    def __init__(self, networks: Sequence[Network], particles: int, seed: int) -> None:
        rngs = np.random.default_rng(seed).spawn(len(networks))
        self.count = particles // len(networks)
        self.parts = [Particles(n, self.count, rng) for n, rng in zip(networks, rngs, strict=True)]
        self.weights = np.array([network.prior for network in networks], float)
        self.weights /= self.weights.sum()

    def advance(self, inputs: np.ndarray) -> None:
        inputs = np.ascontiguousarray(inputs, np.float32)
        for part in self.parts:
            part.advance(inputs)

    def reweigh(self, log_likelihoods: Sequence[float]) -> float:
        joint = np.log(self.weights) + log_likelihoods
        total = np.logaddexp.reduce(joint)
        self.weights = (1 - _SWITCH_CHANCE) * np.exp(joint - total) + _SWITCH_CHANCE / len(joint)
        return total

    def nodes(self) -> np.ndarray:
        return _band([part.nodes[:, :_PATH_SAMPLE] for part in self.parts], self.weights)

    def next_reading(self) -> np.ndarray:
        band = _band([part.imagine_readings(self.count) for part in self.parts], self.weights)
        band[0] = self.weights @ [part.nodes[0].mean() for part in self.parts]
        return band


class _Smoother:
    """Fixed-lag smoothing: each particle carries its recent glucose through resampling."""

    def __init__(self, bank: _Bank) -> None:
        self._bank = bank
        self._recent: deque[tuple[int, list[np.ndarray]]] = deque()
        self.bands: list[np.ndarray] = []

    def remember(self, minute: int) -> None:
        self._recent.append((minute, [part.nodes[0].copy() for part in self._bank.parts]))
        self.settle(minute - SMOOTHING_LAG_MINUTES)

    def follow(self, parents: Sequence[np.ndarray]) -> None:
        for _, glucose in self._recent:
            glucose[:] = map(np.take, glucose, parents)

    def settle(self, until_minute: int) -> None:
        while self._recent and self._recent[0][0] <= until_minute:
            samples = [glucose[:_PATH_SAMPLE] for glucose in self._recent.popleft()[1]]
            self.bands.append(_band(samples, self._bank.weights))


@dataclass(frozen=True)
class Forecast:
    minutes: np.ndarray
    glucose_mgdl: Band
    """What a reading would show, meter error included."""


@dataclass(frozen=True)
class Estimate:
    predicted_mgdl: Band
    """Each reading after the first, as forecast before it was seen."""
    log_likelihood: float
    """Of those readings."""
    effective_pct: np.ndarray
    """Effective sample size at each of them, as a share of the particles."""
    belief: dict[str, np.ndarray]
    """Each network's probability after each of them."""
    minutes: np.ndarray
    """When the paths were sampled: every ten minutes and at each reading."""
    filtered: dict[str, Band]
    """Each state and parameter, given the readings so far."""
    smoothed_mgdl: Band
    """Glucose, given the readings of the next six hours too."""
    _bank: _Bank = field(repr=False)

    def forecast(self, inputs: np.ndarray) -> Forecast:
        """Go on from the end of the evidence, with one row of `inputs` for each minute.

        Every call draws the same noise, so two forecasts differ by their inputs alone.
        """
        bank = deepcopy(self._bank)
        start = bank.parts[0].minute
        bands = [bank.next_reading()]
        steps = np.append(np.arange(0, len(inputs), PATH_STEP_MINUTES), len(inputs))
        for step in steps[:-1]:
            bank.advance(inputs[step : step + PATH_STEP_MINUTES])
            bands.append(bank.next_reading())
        return Forecast(start + steps, Band(*np.transpose(bands)))


def run_filter(
    networks: Sequence[Network],
    evidence: Evidence,
    *,
    particles: int = 10_000,
    seed: int = 0,
    paths: bool = True,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Estimate:
    """Filter networks that share their equations. Without `paths` it only forecasts readings."""
    if not MIN_PARTICLES <= particles <= MAX_PARTICLES:
        raise InputError(f"particles must be from {MIN_PARTICLES} to {MAX_PARTICLES:,}")
    bank = _Bank(networks, particles, seed)
    smoother = _Smoother(bank)
    times, end = evidence.reading_minutes, len(evidence.inputs)
    readings = deque(zip(times[1:], evidence.readings_mgdl[1:], strict=True))
    grid = np.arange(times[0], end, PATH_STEP_MINUTES if paths else end + 1)
    minutes = np.unique(np.concatenate([grid, times, [end]]))

    now = times[0]
    bank.advance(evidence.inputs[:now])
    bank.reweigh([part.begin(evidence.readings_mgdl[0]) for part in bank.parts])
    predicted, effective, belief, filtered = [], [], [], []
    log_likelihood = 0.0
    for minute in minutes:
        bank.advance(evidence.inputs[now:minute])
        now = minute
        while readings and readings[0][0] == minute:
            predicted.append(bank.next_reading())
            reading_mgdl = readings.popleft()[1]
            fits, sizes, parents = zip(*(p.observe(reading_mgdl) for p in bank.parts), strict=True)
            log_likelihood += bank.reweigh(fits)
            smoother.follow(parents)
            effective.append(100 * (bank.weights @ sizes) / bank.count)
            belief.append(bank.weights)
        if paths:
            filtered.append(bank.nodes())
            smoother.remember(minute)
        progress(minute / max(end, 1))
    smoother.settle(end)

    names = networks[0].equations.names
    node_bands = np.reshape(filtered, (-1, 3, len(names))).T
    beliefs = np.reshape(belief, (-1, len(networks))).T
    return Estimate(
        predicted_mgdl=Band(*np.reshape(predicted, (-1, 3)).T),
        log_likelihood=float(log_likelihood),
        effective_pct=np.array(effective),
        belief={network.name: path for network, path in zip(networks, beliefs, strict=True)},
        minutes=minutes[: len(filtered)],
        filtered={name: Band(*band) for name, band in zip(names, node_bands, strict=True)},
        smoothed_mgdl=Band(*np.reshape(smoother.bands, (-1, 3)).T),
        _bank=bank,
    )
