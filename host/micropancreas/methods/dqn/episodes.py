"""GRU-DQN under the paper's protocol."""

from collections.abc import Callable, Sequence

import numpy as np

from ...patients import Patient
from ...sim import Simulation
from ...units import STEPS_PER_DAY
from ..esn.episodes import Episodes, extreme, scenario
from ..esn.planner import BOLUSES
from .agent import UPDATES_PER_EPISODE, Agent

# A random bolus averages 26 steps' basal, so this much chance already doubles a day's insulin.
_FIRST_EXPLORATION = 0.05
_EXPLORING_SHARE = 0.9
_SIDE_BY_SIDE = 10


def learn(
    patient: Patient, seeds: Sequence[int], progress: Callable[[float], None] = lambda done: None
) -> tuple[Agent, Episodes]:
    """Train a new agent for one episode under each seed."""
    agent, days = Agent(seeds[0]), []
    for first in range(0, len(seeds), _SIDE_BY_SIDE):
        some = seeds[first : first + _SIDE_BY_SIDE]
        exploration = _FIRST_EXPLORATION * (1 - first / (_EXPLORING_SHARE * len(seeds)))
        days.append(_play(agent, Simulation([patient] * len(some), scenario(), some), exploration))
        agent.learn(UPDATES_PER_EPISODE * len(some))
        progress((first + len(some)) / len(seeds))
    return agent, Episodes.cut(np.concatenate(days)[np.newaxis])


def _play(agent: Agent, simulation: Simulation, exploration: float) -> np.ndarray:
    """Each lane's true glucose. One whose episode has ended runs on, unseen by the learner."""
    lanes = len(simulation.patients)
    basal_u = simulation.therapies[0].daily_basal_u / STEPS_PER_DAY
    glucose_mgdl = np.empty((STEPS_PER_DAY + 1, lanes))
    going, bolus = np.ones(lanes, bool), np.zeros(lanes)
    agent.begin(lanes)
    for now_mgdl in glucose_mgdl:
        now_mgdl[:] = simulation.glucose_mgdl
        going = going & ~extreme(now_mgdl)
        values = agent.observe(simulation.cgm_mgdl, simulation.announced_g, bolus, going)
        chosen = BOLUSES[agent.choose(values, exploration)]
        bolus = simulation.step(basal_u * (1 + chosen * going)) / basal_u - 1
    return glucose_mgdl[:-1].T
