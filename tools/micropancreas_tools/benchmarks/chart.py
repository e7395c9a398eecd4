"""The dose chart: errors on the UCI logbooks, and the paper's two ways to train."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from micropancreas.errors import InputError
from micropancreas.methods.chart import Logbook, backtest, read_logbook
from micropancreas.methods.chart.analysis import (
    MAX_BACKTEST_DAYS,
    METHODS,
    SLOT_MEDIAN,
    WEEK_MEDIAN,
)
from micropancreas.methods.chart.paper import TRAINING_DAYS, anneal, as_blocks, baum_welch

from ..markdown import needs_data, table


def measure(data: Path | None) -> str:
    paths = sorted(data.resolve().glob("uci-diabetes/data-*")) if data else []
    if not paths:
        return needs_data("The UCI logbooks")
    logbooks = [read_logbook(path) for path in paths]
    usable = list(filter(_usable, logbooks))
    later = [
        logbook[day:]
        for logbook in usable
        for day in range(MAX_BACKTEST_DAYS, len(logbook), MAX_BACKTEST_DAYS)
    ]
    left_out = sum(logbook.drops.total for logbook in logbooks)
    return "\n\n".join(
        [
            f"{len(usable)} of {len(logbooks)} files give a chart. {left_out} lines are left out.",
            _errors(usable, list(filter(_usable, later))),
            _training(usable),
        ]
    )


def _usable(logbook: Logbook) -> bool:
    try:
        backtest(logbook, "baum-welch")
    except InputError:
        return False
    return True


def _scores(logbooks: Sequence[Logbook]) -> dict[tuple[str, str], np.ndarray]:
    """For each task and method, [logbooks, 2]: the error, and the coverage if it has a range."""
    scores = defaultdict(list)
    for logbook in logbooks:
        for method, label in METHODS.items():
            tested = backtest(logbook, method)
            for task in tested.tasks:
                inside = task.prediction.coverage_pct(tested.test.doses_u)
                scores[task.name, label].append((task.mae_u, inside))
        for task in tested.tasks:
            for label, mae_u in task.baselines_mae_u.items():
                scores[task.name, label].append((mae_u, np.nan))
    return {key: np.array(values) for key, values in scores.items()}


def _errors(first: Sequence[Logbook], later: Sequence[Logbook]) -> str:
    scores, later_scores = _scores(first), _scores(later)
    tables = []
    for task, median in ("Next dose", WEEK_MEDIAN), ("Days ahead", SLOT_MEDIAN):
        rows = []
        for key in (key for key in scores if key[0] == task):
            errors, inside = scores[key].T
            gains = scores[task, median][:, 0] - errors
            record = f"{(gains > 0).sum()} / {(gains < 0).sum()}" if gains.any() else ""
            coverage = "" if np.isnan(inside[0]) else f"{inside.mean():.0f}%"
            rows.append([key[1], errors.mean(), record, coverage, later_scores[key][:, 0].mean()])
        header = [f"Error over {len(first)} records, U", "Better / worse than the median"]
        header += ["In the range", f"Error over {len(later)} later periods, U"]
        tables.append(table([task, *header], rows, decimals=3))
    return "\n\n".join(tables)


def _training(logbooks: Sequence[Logbook]) -> str:
    every = [as_blocks(logbook[:TRAINING_DAYS]) for logbook in logbooks]
    rows = []
    for name, fit in ("Annealing", anneal), ("Baum–Welch", baum_welch):
        started = time.process_time()
        fits = [fit(blocks).log_likelihoods(blocks).mean() for blocks in every]
        rows.append([name, 1000 * (time.process_time() - started) / len(every), np.mean(fits)])
    return table(["Training", "CPU ms a record", "Mean log-likelihood of a block"], rows)
