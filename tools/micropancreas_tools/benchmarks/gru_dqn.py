"""GRU-DQN under the protocol of Yamagata and others, at the paper's 1,000 episodes."""

import time
from pathlib import Path

from micropancreas.methods.esn.episodes import SCORED_EPISODES
from micropancreas.methods.mbrl.published import PATIENTS
from micropancreas.methods.mbrl.study import patient_tables, run_dqn
from micropancreas.patients import find_patient

from ..markdown import table

_STRETCHES = 5


def measure(data: Path | None) -> str:
    started_s = time.process_time()
    episodes, _ = run_dqn([find_patient(name) for name in PATIENTS])
    cpu_seconds = time.process_time() - started_s
    scores = patient_tables({"gru-dqn": episodes.scores()}, SCORED_EPISODES)
    length = episodes.completed.shape[1] // _STRETCHES
    curves = {
        "Completed, %": 100 * episodes.completed,
        "In range while they lasted, %": episodes.metric("time_in_range_pct"),
    }
    learning = table(
        ["Episodes", *(f"{n * length + 1}–{(n + 1) * length}" for n in range(_STRETCHES))],
        [
            [name, *values.mean(axis=0).reshape(_STRETCHES, -1).mean(axis=1)]
            for name, values in curves.items()
        ],
    )
    took = f"It takes {cpu_seconds / 60:.0f} minutes of one core."
    return "\n\n".join([*(each.markdown() for each in scores), learning, took])
