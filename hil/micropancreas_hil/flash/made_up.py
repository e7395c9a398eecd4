"""Made-up patients, whose few hours hold all that a controller can meet."""

from dataclasses import dataclass
from random import Random

from micropancreas.device.therapy import Therapy
from micropancreas.units import STEPS_PER_HOUR
from micropancreas_fw import messages

THERAPY = Therapy(1.0, 10, 40, total_daily_u=48, weight_kg=75)
_THERAPIES_AND_STEPS = (
    (THERAPY, 120),
    (Therapy({"00:00": 0.25, "01:10": 0.4}, 28, {"00:00": 130, "02:00": 90}, 15, 27), 60),
    (Therapy({"00:00": 2.6, "00:40": 1.9, "03:00": 3.1}, 3.5, 14, 135, 120), 60),
)
_SENSOR_RANGE_MGDL = (39, 401)

# The chance of each at a step.
_MEAL, _CHANGE_OF_COURSE, _TARGET, _UNREPORTED = 0.05, 0.08, 0.1, 0.3
_GAP, _NO_READING, _LATE_READING, _RETRACTION, _RESCUE, _SUSPENSION = (0.02,) * 6
_SPIKE, _OWN_BOLUS = 0.05, 0.06
_GAP_MINUTES = (10, 15, 35, 190)
_SPIKES_MGDL = (-80, -45, 60, 85, 120)


@dataclass(frozen=True)
class Patient:
    therapy: list[int]
    requests: list[list[int]]


def patients(seed: int = 1) -> list[Patient]:
    """The last step of each has the largest values that are accepted."""
    draw = Random(seed)
    return [
        Patient(list(therapy.words()), [*_requests(therapy, steps - 1, draw), _largest()])
        for therapy, steps in _THERAPIES_AND_STEPS
    ]


def ordinary_day() -> Patient:
    """A step every five minutes, so that none has a gap to work through."""
    day = _requests(THERAPY, messages.DAY_MINUTES // messages.STEP_MINUTES, Random(1), gaps=0)
    return Patient(list(THERAPY.words()), day)


def _requests(therapy: Therapy, steps: int, draw: Random, gaps: float = _GAP) -> list[list[int]]:
    made, minute, bolus_u = [], 0, 0.0
    glucose_mgdl = heading_mgdl = 120.0
    rise_mgdl = 0.0
    for _ in range(steps):
        if draw.random() < _CHANGE_OF_COURSE:
            heading_mgdl = draw.choice([40, 75, 110, 150, 220, 380])
        rise_mgdl = 0.7 * rise_mgdl + 0.03 * (heading_mgdl - glucose_mgdl) + draw.uniform(-2, 2)
        glucose_mgdl += rise_mgdl
        settings = therapy.at(minute)
        request = [0] * messages.REQUEST_WORDS
        request[messages.MINUTE] = minute
        request[messages.CLOCK_MINUTE] = minute % messages.DAY_MINUTES
        low, high = _SENSOR_RANGE_MGDL
        spike_mgdl = draw.choice(_SPIKES_MGDL) if draw.random() < _SPIKE else 0
        request[messages.GLUCOSE_MGDL] = min(max(round(glucose_mgdl) + spike_mgdl, low), high)
        basal_u = draw.uniform(0, 2) * settings.basal_u_per_h / STEPS_PER_HOUR
        request[messages.DELIVERED_MU] = round(1000 * (basal_u + bolus_u))
        for word, chance, value in (
            (messages.GLUCOSE_MGDL, _NO_READING, messages.NO_READING),
            (messages.READING_AGE_S, _LATE_READING, draw.randint(-400, 1500)),
            (messages.CARBS_DG, _MEAL, draw.randint(50, 1200)),
            (messages.USER_SUSPENDED, _SUSPENSION, 1),
            (messages.TARGET_MGDL, _TARGET, draw.randint(100, messages.HIGHEST_TARGET_MGDL)),
            (messages.RESCUE_DG, _RESCUE, 150),
            (messages.RETRACTED_DG, _RETRACTION, draw.randint(50, 600)),
            (messages.UNREPORTED, _UNREPORTED, 1),
        ):
            if draw.random() < chance:
                request[word] = value
        made.append(request)
        bolus_u = request[messages.CARBS_DG] / 10 / settings.carb_ratio_g_per_u
        if draw.random() < _OWN_BOLUS:
            bolus_u += draw.uniform(0.02, 0.15) * therapy.total_daily_u
        minute += draw.choice(_GAP_MINUTES) if draw.random() < gaps else messages.STEP_MINUTES
    return made


def _largest() -> list[int]:
    largest = [high for _, high in messages.REQUEST_RANGES]
    largest[messages.READING_AGE_S] = largest[messages.USER_SUSPENDED] = 0
    largest[messages.UNREPORTED] = 0
    return largest
