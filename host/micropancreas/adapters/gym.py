"""Gymnasium environments on the compiled simulator. Importing this registers both ids.

ENV_ID is in plain units, for hand-written agents. SCALED_ENV_ID has defaults that suit a learning
library. An episode lasts the scenario's days and never ends early, so an agent gains nothing by
harming its patient.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from micropancreas_fw import messages

from ..device.guard import Guard
from ..errors import InputError, require_extra, unknown_name
from ..patients import COHORTS, Patient, load_cohort
from ..rewards import REWARDS, Reward
from ..scenario import Scenario, load_scenario
from ..sim import Simulation
from ..units import MINUTES_PER_DAY, STEPS_PER_DAY
from .spaces import Plain, Scaled

require_extra("gymnasium", "gym")
import gymnasium  # noqa: E402
from gymnasium.spaces import Box  # noqa: E402
from gymnasium.vector import VectorEnv  # noqa: E402
from gymnasium.vector.utils import batch_space  # noqa: E402

ENV_ID = "micropancreas/Glucose-v0"
SCALED_ENV_ID = "micropancreas/ScaledGlucose-v0"
MAX_HISTORY = STEPS_PER_DAY
MAX_ENVS = 100_000

_FOR_LEARNING = {"scaled": True, "history": 24, "reward": "scaled-risk"}

Patients = str | Path | Patient | Sequence[str | Path | Patient] | None
Observation = NDArray[np.float32]
Info = dict[str, Any]

# Before 1.0, a vector environment started its next episode in the step that ended the last.
_RESETS_IN_SAME_STEP = gymnasium.__version__.startswith("0.")


class _Episodes:
    """Episodes of equal length, side by side. Each draws its patient and its scenario's seed."""

    def __init__(
        self,
        lanes: int,
        patients: Patients,
        scenario: str | Scenario,
        days: int | None,
        *,
        reward: str | Reward = "risk",
        scaled: bool = False,
        history: int = 1,
        guard: bool = False,
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:
            # Learning libraries try a mode, and go on without it after this kind of error.
            raise TypeError("render_mode must be None, since the environment draws nothing")
        if not 1 <= lanes <= MAX_ENVS:
            raise InputError(f"num_envs must be from 1 to {MAX_ENVS:,}, not {lanes}")
        self._scenario = load_scenario(scenario)
        self._scenario.refuse_board_faults()
        if days is not None:
            self._scenario = self._scenario.changed(days=days)
        self._lanes, self._patients = lanes, _chosen(patients, self._scenario)
        if not self._patients:
            raise InputError("an environment needs at least one patient")
        if not callable(reward) and reward not in REWARDS:
            raise unknown_name("reward", reward, [*REWARDS, "or a function"])
        if history not in range(1, MAX_HISTORY + 1):
            raise InputError(f"history must be from 1 to {MAX_HISTORY} steps, not {history!r}")
        self._reward = reward if callable(reward) else REWARDS[reward]
        self._kind = kind = Scaled if scaled else Plain
        self._history, self._guarded = int(history), guard
        shape = (self._history, len(kind.highest)) if history > 1 else kind.highest.shape
        self.observation_space = Box(np.resize(kind.lowest, shape), np.resize(kind.highest, shape))
        self._least, self._most = map(np.array, kind.action_range)
        self.action_space = Box(*kind.action_range, (1,))
        self._simulation: Simulation | None = None
        self.over = False

    def start(self, random: np.random.Generator, options: Info | None) -> dict[str, NDArray[Any]]:
        if options:
            raise InputError(
                f"reset takes no options; give {', '.join(options)} to the environment"
            )
        picks = random.integers(len(self._patients), size=self._lanes)
        patients = [self._patients[pick] for pick in picks]
        seeds = random.integers(1, 2**31, size=self._lanes)
        self._simulation = simulation = Simulation(patients, self._scenario, seeds.tolist())
        self._view, self.over = self._kind(simulation), False
        self._guard = Guard(simulation.therapies) if self._guarded else None
        self._glucose_mgdl = simulation.glucose_mgdl
        self.observations = self._view.observe()
        if self._history > 1:
            self.observations = self.observations[:, np.newaxis].repeat(self._history, axis=1)
        return {
            "glucose_mgdl": simulation.glucose_mgdl,
            "patient": np.array([patient.name for patient in patients], dtype=object),
            "therapy": np.array(simulation.therapies),
            "seed": seeds,
        }

    def step(self, actions: ArrayLike) -> tuple[NDArray[np.float64], dict[str, NDArray[Any]]]:
        """Give the insulin, held to the action space. Returns the rewards and the info."""
        if not (simulation := self._simulation):
            raise gymnasium.error.ResetNeeded("call reset before step")
        try:
            chosen = np.asarray(actions, dtype=np.float64).reshape(self._lanes)
        except (TypeError, ValueError) as error:
            raise InputError(f"an action is one number for each patient: {error}") from error
        doses_u = self._view.doses_u(np.minimum(np.maximum(chosen, self._least), self._most))
        info = {}
        # A NaN goes past the guard, to be refused as it is without one.
        if self._guard and not np.isnan(doses_u).any():
            simulation.withdraw_absurd_meals()
            answers = self._guard.limit(simulation.requests, doses_u)
            allowed_u = answers[:, messages.INSULIN_MU] / 1000
            info = {"proposed_u": doses_u, "allowed_u": allowed_u}
            info |= {"reason": answers[:, messages.REASON], "alarms": answers[:, messages.ALARMS]}
            doses_u = allowed_u
        simulation.step(doses_u)
        self.over = simulation.minute >= self._scenario.days * MINUTES_PER_DAY
        seen = self._view.observe()
        if self._history > 1:
            seen = np.concatenate([self.observations[:, 1:], seen[:, np.newaxis]], axis=1)
        self.observations = seen
        before_mgdl, self._glucose_mgdl = self._glucose_mgdl, simulation.glucose_mgdl
        info["glucose_mgdl"] = self._glucose_mgdl.copy()
        return np.asarray(self._reward(before_mgdl, self._glucose_mgdl), float), info


def _chosen(patients: Patients, scenario: Scenario) -> list[Patient]:
    if patients is None:
        return list(scenario.own_patients) or [scenario.patient(None)]
    chosen: list[Patient] = []
    for each in [patients] if isinstance(patients, str | Path | Patient) else patients:
        name = "" if isinstance(each, Patient) else str(each).strip().lower()
        if name in COHORTS or name.endswith(".toml"):
            chosen += map(scenario.patient, load_cohort(str(each)))
        else:
            chosen.append(scenario.patient(each if isinstance(each, Patient) else str(each)))
    return chosen


class GlucoseEnv(gymnasium.Env[Observation, Any]):
    """One patient at a time, drawn from `patients` at each reset.

    `patients` holds patients, cohorts, or the names of either. The other options are `reward`, one
    of REWARDS or a function of the true glucose before and after; `scaled`, for observations and
    actions scaled to the patient; `history`, the steps in an observation; and `guard`, to put the
    firmware's guard between the agent and the pump.
    """

    def __init__(
        self,
        patients: Patients = None,
        scenario: str | Scenario = "standard",
        days: int | None = None,
        **options: Any,
    ) -> None:
        self._episodes = _Episodes(1, patients, scenario, days, **options)
        self.observation_space = self._episodes.observation_space
        self.action_space = self._episodes.action_space

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        info = self._episodes.start(self.np_random, options)
        return self._episodes.observations[0], {key: value.item() for key, value in info.items()}

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, Info]:
        episodes = self._episodes
        reward, info = episodes.step(action)
        plain = {key: value.item() for key, value in info.items()}
        return episodes.observations[0], reward.item(), False, episodes.over, plain


class GlucoseVectorEnv(VectorEnv):
    """Many patients in one compiled call. All episodes end together, and start again by themselves.

    They do so as the installed Gymnasium's own vector environments do.
    """

    def __init__(
        self,
        num_envs: int,
        patients: Patients = None,
        scenario: str | Scenario = "standard",
        days: int | None = None,
        **options: Any,
    ) -> None:
        self._episodes = _Episodes(num_envs, patients, scenario, days, **options)
        self.num_envs = num_envs
        self.single_observation_space = self._episodes.observation_space
        self.single_action_space = self._episodes.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        if _RESETS_IN_SAME_STEP:
            super().__init__(num_envs, self.single_observation_space, self.single_action_space)
        elif hasattr(gymnasium.vector, "AutoresetMode"):
            self.metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        info = self._episodes.start(self.np_random, options)
        return self._episodes.observations, self._for_all(info)

    def step(self, actions: ArrayLike) -> Any:
        episodes = self._episodes
        terminated = np.zeros(self.num_envs, dtype=bool)
        if episodes.over:
            seen, info = self.reset()
            return seen, np.zeros(self.num_envs), terminated, terminated.copy(), info

        rewards, columns = episodes.step(actions)
        seen, info = episodes.observations, self._for_all(columns)
        truncated = np.full(self.num_envs, episodes.over)
        if episodes.over and _RESETS_IN_SAME_STEP:
            lanes = zip(*columns.values(), strict=True)
            last_info = np.array([dict(zip(columns, lane, strict=True)) for lane in lanes])
            final = {"final_observation": np.fromiter(seen, object), "final_info": last_info}
            seen, info = self.reset()
            info |= self._for_all(final)
        return seen, rewards, terminated, truncated, info

    # Gymnasium 0.29's wrappers call each method in two halves.
    def reset_wait(self, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        return self.reset(seed=seed, options=options)

    def step_async(self, actions: ArrayLike) -> None:
        self._actions = actions

    def step_wait(self, **options: Any) -> Any:
        return self.step(self._actions)

    def _for_all(self, info: Info) -> Info:
        """Add Gymnasium's masks, which say that every environment has each entry."""
        return info | {f"_{key}": np.ones(self.num_envs, dtype=bool) for key in info}


for _id, _defaults in ((ENV_ID, {}), (SCALED_ENV_ID, _FOR_LEARNING)):
    gymnasium.register(
        _id,
        f"{__name__}:GlucoseEnv",
        vector_entry_point=None if _RESETS_IN_SAME_STEP else f"{__name__}:GlucoseVectorEnv",
        kwargs=_defaults,
    )
