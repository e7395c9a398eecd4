"""The closed loop: a board doses a virtual patient, one five-minute step at a time."""

import math
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from micropancreas.errors import InputError, MicropancreasError, stop_cause
from micropancreas.patients import Patient
from micropancreas.scenario import DEFAULT_SCENARIO, Scenario, load_scenario
from micropancreas.sim import Simulation
from micropancreas.units import STEPS_PER_DAY
from micropancreas_fw import messages
from micropancreas_fw.messages import STEP_MINUTES

from ..link.client import Board
from .dosers import Account, BoardDoser, Doser
from .run import Run
from .trace import Measures, Recorder, Trace, alarm_names

MAX_DAYS = 3660
SLOWEST_SPEED = 0.01

# Up to this, stepping the patient in plain Python takes less time than loading the compiler.
_MOST_PLAIN_DAYS = 10
_MOST_BASELINES = 256  # Of a day each.
_CHANGE_NO_DOSE = ("name", "description", "units", "expect")
# A wait is taken in pieces, so that a request to stop is soon heard on any system.
_LONGEST_SLEEP_S = 0.2

Baselines = dict[bytes, Trace]


@dataclass(slots=True)
class Moment:
    """The step just taken, for a live view."""

    done: float
    minute: int
    glucose_mgdl: float
    insulin_u: float
    reason: str
    alarms: str


def run_scenario(
    board: Board | Doser,
    scenario: Scenario | Path | str = DEFAULT_SCENARIO,
    patient: Patient | str | None = None,
    seed: int = 1,
    *,
    speed: float | None = None,
    recording: Path | None = None,
    watch: Callable[[Moment], None] | None = None,
    baselines: Baselines | None = None,
) -> Run:
    """Give the board a new patient, and live through the scenario.

    `speed` is a multiple of real time; without it, each step follows the last at once. After
    Ctrl-C or a board's failure, the run so far is returned, with `stopped` saying why.
    `baselines` lets one board's runs share the runs without faults that they are compared with.
    """
    scenario = load_scenario(scenario)
    patient = scenario.patient(patient)
    check_run(scenario, patient, seed, speed)
    doser = board if isinstance(board, Doser) else BoardDoser(board)
    doser.require_faults(scenario)
    recorded = board if recording and not isinstance(board, Doser) else None
    if recorded:
        recorded.record(recording)
    try:
        run = _live(doser, scenario, patient, seed, speed, watch)
    finally:
        if recorded:
            recorded.record(None)
    if baselines is None or scenario.days > 1 or len(baselines) > _MOST_BASELINES:
        baselines = {}
    for index, other in _comparisons(scenario).items():
        key = pickle.dumps(
            ([item for item in other if item[0] not in _CHANGE_NO_DOSE], patient, seed)
        )
        if key not in baselines and not run.stopped:
            twin = _live(doser, other, patient, seed)
            run.interrupt = twin.interrupt
            run.stopped = twin.stopped and f"when run again without faults, {twin.stopped}"
            baselines |= {} if twin.stopped else {key: twin.trace}
        if not run.stopped:
            run.compared[index] = baselines[key]
    return run


def check_run(scenario: Scenario, patient: Patient, seed: int, speed: float | None) -> None:
    """Refuse, before any board is touched, what could not be run."""
    if scenario.days > MAX_DAYS:
        raise InputError(f"a run keeps every step, so days is at most {MAX_DAYS}; use trial")
    if speed is not None and not speed >= SLOWEST_SPEED:
        raise InputError(f"speed must be at least {SLOWEST_SPEED}, not {speed}")
    if seed < 0:
        raise InputError(f"seed must be from 0 up, not {seed}")
    scenario.therapy_for(patient, seed)


def _comparisons(scenario: Scenario) -> dict[int | None, Scenario]:
    """The scenario without one fault, by its index, or without any, where an expectation asks."""
    others: dict[int | None, Scenario] = {}
    if scenario.expect.needs_comparison:
        others[None] = scenario.changed(faults=())
    for index, fault in enumerate(scenario.faults):
        if fault.expect and fault.expect.needs_comparison:
            # Put off rather than left out, so that the others strike as they did.
            faults = list(scenario.faults)
            faults[index] = fault.model_copy(update={"day": scenario.days + 2})
            others[index] = scenario.changed(faults=faults)
    return others


def _live(
    doser: Doser,
    scenario: Scenario,
    patient: Patient,
    seed: int,
    speed: float | None = None,
    watch: Callable[[Moment], None] | None = None,
) -> Run:
    steps = scenario.days * STEPS_PER_DAY
    simulation = Simulation([patient], scenario, seed, compiled=scenario.days > _MOST_PLAIN_DAYS)
    therapy, schedule = simulation.therapies[0], simulation.schedules[0]
    recorder, account = Recorder(schedule, steps), Account()
    stopped, interrupt = "", None
    began_s = time.monotonic()
    try:
        replies = doser.replies(simulation, account)
        for step in range(steps):
            if speed:
                _sleep_until(began_s + step * STEP_MINUTES * 60 / speed)
            reply = next(replies)
            request = simulation.requests[0].tolist()
            segment = therapy.at(request[messages.CLOCK_MINUTE])
            basal_u = segment.basal_u_per_h * STEP_MINUTES / 60
            target_mgdl = request[messages.TARGET_MGDL] or segment.target_mgdl
            target_mgdl = target_mgdl if account.takes_targets else math.nan
            glucose_mgdl = simulation.glucose_mgdl[0]
            # A command lasts one step. Without a new one, the pump is back on its schedule.
            simulation.step(basal_u if reply.asked_u is None else reply.asked_u)
            eaten_g, rescue_g = simulation.eaten_g[0], simulation.rescue_g[0]
            insulin_u = simulation.entered_u[0]
            measures = Measures(glucose_mgdl, eaten_g, rescue_g, insulin_u, basal_u, target_mgdl)
            recorder.add(request, reply, measures)
            if watch:
                done, minute = (step + 1) / steps, request[messages.MINUTE]
                alarms = alarm_names(reply.alarms)
                watch(Moment(done, minute, glucose_mgdl, insulin_u, reply.reason, alarms))
        doser.finish(account)
    except KeyboardInterrupt as error:
        stopped, interrupt = stop_cause(error), error
    except MicropancreasError as error:
        stopped = str(error)
    return Run(
        scenario=scenario,
        patient=patient,
        seed=seed,
        therapy=therapy,
        board=doser.name,
        account=account,
        requests=recorder.requests(),
        trace=recorder.trace(),
        episodes=schedule.episodes,
        seconds=time.monotonic() - began_s,
        stopped=stopped,
        interrupt=interrupt,
    )


def _sleep_until(due_s: float) -> None:
    while (left_s := due_s - time.monotonic()) > 0:
        time.sleep(min(left_s, _LONGEST_SLEEP_S))
