"""`gru-dqn`: the agent as a controller for one patient."""

from pathlib import Path

import numpy as np

from ...device.therapy import Therapy
from ...units import STEPS_PER_DAY
from ..esn.limits import LimitedLearner, Seen
from .agent import UPDATES_PER_EPISODE, Agent
from .saved import read_weights

_EXPLORATION = 0.01
_UNTRAINED_DAYS = 200
_FIRST_GUESS_MGDL = 140.0


class GruDqn(LimitedLearner[float]):
    """It starts from knowing nothing, and learns after each day. A missing reading is the last.

    With `weights`, a file from `reproduce mbrl`, it acts as that network learned to, and needs no
    cautious days.
    """

    def __init__(
        self,
        therapy: Therapy,
        seed: int = 1,
        weights: Path | str | None = None,
        cautious_days: float | None = None,
        guard: bool = True,
    ) -> None:
        self._learns = weights is None
        if cautious_days is None:
            cautious_days = _UNTRAINED_DAYS if self._learns else 0
        super().__init__(therapy, cautious_days, guard)
        self._agent = Agent(seed, None if weights is None else read_weights(Path(weights)))
        self._glucose_mgdl = _FIRST_GUESS_MGDL

    def _choose(self, seen: Seen) -> int:
        self._glucose_mgdl = seen.glucose_mgdl or self._glucose_mgdl
        inputs = self._glucose_mgdl, seen.carbs_g, seen.last_bolus, True
        values = self._agent.observe(*(np.array([each]) for each in inputs))
        if self._learns and self._steps and self._steps % STEPS_PER_DAY == 0:
            self._agent.learn(UPDATES_PER_EPISODE)
        return self._agent.choose(values, _EXPLORATION * self._learns, seen.largest_bolus).item()

    def _answer(self, chosen: int) -> float:
        return self._insulin_u
