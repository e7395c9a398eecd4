"""The report of `reproduce mbrl`."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...report import Report, plots, scales
from ...units import MINUTES_PER_DAY, STEPS_PER_DAY
from ..esn.episodes import HIGHEST_MGDL, LOWEST_MGDL, scenario
from ..esn.plans_report import add_plan
from . import published
from .study import EXAMPLE_PATIENT, LABELS, Study

_SMOOTHING_EPISODES = 10
_COLOURS = {
    "esn": scales.BLUE,
    "esn-no-uncertainty": scales.ORANGE,
    "esn-8h": scales.PURPLE,
    "firmware": scales.INK,
    "gru-dqn": scales.GREEN,
}


def mbrl_report(study: Study) -> Report:
    report = Report(
        "Echo state networks (ESNs), GRU-DQN and basal-bolus",
        "The protocol of Yamagata and others (2020), with the shipped firmware added",
    )
    summary = study.summary()
    report.key_figures(
        (
            LABELS[name],
            f"{row['time_in_range_pct']:.1f}%",
            f"in range; {row['completed_pct']:.1f}% completed",
        )
        for name, row in summary["controllers"].items()
        if name in (*published.SCORES, "full-bolus", "firmware")
    )
    report.text(
        "An episode is 24 hours from 06:00, with quickly absorbed, announced meals and no rescue "
        f"carbs. It ends early below {LOWEST_MGDL} or above {HIGHEST_MGDL} mg/dL. The ESNs "
        f"learn for {summary['episodes']:,} episodes; the firmware starts each from a reset. "
        "Columns marked as quoted are the paper's own. Basal-bolus gives a fifth of each meal's "
        "bolus, as simglucose's did when the paper was written."
    )
    if study.networks:
        report.text(
            f"GRU-DQN, the model-free rival, learns for {summary['dqn_episodes']:,} episodes."
        )
    else:
        report.warning("GRU-DQN was not run.")
    completed, in_range, lows = study.tables()
    report.table(*completed)
    report.table(*in_range)
    report.heading("Learning")
    _draw_learning(report, study)
    report.heading("Does a longer horizon remove the night lows?")
    report.table(*lows)
    _draw_days(report, study)
    if study.example:
        report.heading("Inside one decision")
        add_plan(report, study.example, f"{EXAMPLE_PATIENT}, last episode")
    options = ["--seed", study.seed, "--episodes", summary["episodes"]]
    options += ["--dqn-episodes", summary["dqn_episodes"]]
    report.repeat(["micropancreas", "reproduce", "mbrl", *options])
    return report


def _draw_learning(report: Report, study: Study) -> None:
    caption = (
        f"Each point is the mean of up to {_SMOOTHING_EPISODES} episodes. {EXAMPLE_PATIENT} is "
        "the patient whose curves the paper shows."
    )
    example = [published.PATIENTS.index(EXAMPLE_PATIENT)]
    with report.figure(caption, 2, 2, 4.6, sharex=True, sharey="row") as axes:
        for name in ("gru-dqn", "esn-no-uncertainty", "esn"):
            if (episodes := study.episodes.get(name)) is None:
                continue
            curves = episodes.hours, episodes.metric("time_in_range_pct")
            for (everyone, one), values in zip(axes, curves, strict=True):
                style = {"color": _COLOURS[name], "label": LABELS[name]}
                everyone.plot(*_smoothed(values), **style)
                one.plot(*_smoothed(values[example]), **style)
        axes[0, 0].set(title="All nine patients", ylabel="Episode length (hours)")
        axes[0, 1].set(title=EXAMPLE_PATIENT)
        axes[1, 0].set(xlabel="Episode", ylabel="Time in range (%)", ylim=(0, 100))
        # The ESNs learn within ten episodes, and GRU-DQN within hundreds.
        axes[1, 1].set(xlabel="Episode", xscale="log")
        axes[1, 1].xaxis.set_major_formatter("{x:g}")
        axes[1, 1].xaxis.set_minor_formatter("")
        lines = axes[0, 0].get_legend_handles_labels()
        axes[0, 0].figure.legend(*lines, loc="outside upper right", ncols=3)


def _smoothed(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    padded = np.pad(values.mean(axis=0), (_SMOOTHING_EPISODES - 1, 0), constant_values=np.nan)
    means = np.nanmean(sliding_window_view(padded, _SMOOTHING_EPISODES), axis=1)
    return np.arange(1, len(means) + 1), means


def _draw_days(report: Report, study: Study) -> None:
    caption = f"Median glucose over the last {study.scored_episodes} episodes, while they lasted."
    start = scenario().start
    minutes = np.linspace(start, start + MINUTES_PER_DAY, STEPS_PER_DAY, endpoint=False)
    with report.figure(caption, 3, 3, 6.0, sharex=True, sharey=True) as grid:
        for name in ("esn", "esn-8h", "firmware"):
            days = study.episodes[name].glucose_mgdl[:, -study.scored_episodes :]
            medians = np.ma.median(np.ma.masked_invalid(days), axis=1)
            for axes, median in zip(grid.flat, medians, strict=True):
                axes.plot(minutes, median, color=_COLOURS[name], label=LABELS[name], linewidth=1)
        for axes, patient in zip(grid.flat, published.PATIENTS, strict=True):
            plots.glucose_axis(axes, report.unit)
            plots.time_axis(axes, start, start + MINUTES_PER_DAY)
            axes.set(title=patient, xticks=axes.get_xticks()[:-1:3])
            axes.label_outer()
        lines = grid[0, 0].get_legend_handles_labels()
        grid[0, 0].figure.legend(*lines, loc="outside upper right", ncols=3)
