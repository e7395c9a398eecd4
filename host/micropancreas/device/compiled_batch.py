"""A build's controllers on the host, stepped in compiled code."""

from array import array
from collections.abc import Callable, Sequence
from itertools import accumulate
from types import ModuleType
from typing import Any

import numpy as np

from .. import jit
from .batches import PolicyTally
from .build import Build
from .lanes import lane_stepper, step_lane
from .packing import Words


class CompiledBatch:
    """Each lane is a row of `memory`."""

    tallies: Sequence[PolicyTally] = ()

    def __init__(self, build: Build, weights: Words, lanes: int) -> None:
        module = build.module("controller")
        self._weights = weights
        self._plain = module.Controller(array("i", weights.tobytes()))
        arrays = self._plain.state + self._plain.scratch
        self.memory = np.tile(np.concatenate(arrays), (lanes, 1))
        self._starts = tuple(accumulate(map(len, arrays), initial=0))
        self._kernel: Callable[..., int] = _step_rows
        if not build.tree.is_stock:
            self._kernel = _kernel_for(module, self._starts, len(self._plain.state))
            no_rows = np.empty((0, 1), np.int32)
            self.answer(0, no_rows, no_rows)  # Code that cannot be compiled is found now.

    def configure(self, lane: int, words: Sequence[int]) -> int:
        state, row = self._plain.state, self.memory[lane]
        for section, start in zip(state, self._starts, strict=False):
            np.frombuffer(section, np.int32)[:] = row[start : start + len(section)]
        refusal = self._plain.configure(array("i", words))
        row[: self._starts[len(state)]] = np.frombuffer(b"".join(state), np.int32)
        return refusal

    def answer(self, stride: int, requests: Words, answers: Words) -> int:
        """Row n goes to lane n × stride. Returns how many rows were answered."""
        return self._kernel(self.memory, self._weights, stride, requests, answers)


def _rows_kernel(step_one: Any) -> Callable[..., int]:
    def step_rows(
        memory: Words, weights: Words, stride: int, requests: Words, answers: Words
    ) -> int:
        for row in range(len(requests)):
            if step_one(memory, weights, row * stride, requests[row], answers[row]):
                return row
        return len(requests)

    return jit.kernel(step_rows)


_step_rows = _rows_kernel(step_lane)
_KERNELS: dict[ModuleType, Callable[..., int]] = {}


def _kernel_for(module: Any, starts: tuple[int, ...], sections: int) -> Callable[..., int]:
    """The same for another tree's controller module, whose arrays start at `starts` in a lane."""
    if module not in _KERNELS:
        _KERNELS[module] = _rows_kernel(lane_stepper(module, starts, sections))
    return _KERNELS[module]
