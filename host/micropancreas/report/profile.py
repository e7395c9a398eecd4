"""The ambulatory glucose profile: percentiles of glucose by the time of day.

It is drawn from counts of readings by half hour and by whole mg/dL, which add up across runs and
stay the same size however long the record is.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..targets import HIGH_MGDL, LOW_MGDL
from ..units import MINUTES_PER_DAY, GlucoseUnit, format_clock
from .drawing import Drawing, Plot
from .page import Report
from .scales import BLUE, GREEN, glucose_limits, glucose_ticks

PERCENTILES = (5, 25, 50, 75, 95)
_SHAPE = (48, 601)
_HEIGHT, _TITLE_GAP, _TICK_MINUTES = 140, 4, 360


def profile_counts(minutes: ArrayLike, glucose_mgdl: ArrayLike) -> NDArray[Any]:
    """Count readings by half hour and mg/dL. Minutes are from any midnight; NaN is skipped."""
    glucose = np.asarray(glucose_mgdl, dtype=float)
    read = np.isfinite(glucose)
    slots = np.asarray(minutes)[read] % MINUTES_PER_DAY * _SHAPE[0] // MINUTES_PER_DAY
    levels = np.rint(glucose[read]).clip(0, _SHAPE[1] - 1)
    cells = (slots * _SHAPE[1] + levels).astype(int)
    return np.bincount(cells, minlength=np.prod(_SHAPE)).reshape(_SHAPE)


def profile_percentiles(counts: NDArray[Any]) -> NDArray[Any]:
    """Each of PERCENTILES at each time of day, in mg/dL; NaN where there is no reading."""
    below = counts.cumsum(axis=1)
    totals = below[:, -1:]
    levels = [(100 * below < percent * totals).sum(axis=1) for percent in PERCENTILES]
    return np.where(totals.T > 0, levels, np.nan)


def add_profiles(report: Report, counts: Mapping[str, NDArray[Any]], caption: str) -> None:
    """A profile under each title, all on one scale."""
    percentiles = [profile_percentiles(each) for each in counts.values()]
    limits = glucose_limits(percentiles)
    # The first and last values are held out to the edges. Joining them across midnight would
    # draw a leap that a short record never made.
    slots = np.arange(-1, _SHAPE[0] + 1)
    minutes = (slots + 0.5) * MINUTES_PER_DAY / _SHAPE[0]
    hours = range(0, MINUTES_PER_DAY + 1, _TICK_MINUTES)
    drawing = Drawing()
    boxes = drawing.titled_boxes([*counts], _HEIGHT, _TITLE_GAP)
    for box, each in zip(boxes, percentiles, strict=True):
        plot = Plot(drawing, box, (0, MINUTES_PER_DAY), limits)
        plot.y_axis(f"Glucose ({report.unit})", glucose_ticks(*limits, report.unit, band=True))
        plot.x_axis("Time of day", {minute: format_clock(minute) for minute in hours})
        plot.bars([0], [MINUTES_PER_DAY], ([LOW_MGDL], [HIGH_MGDL]), GREEN, opacity=0.1)
        lowest, low, median, high, highest = each.take(slots, 1, mode="clip")
        plot.band(minutes, lowest, highest, BLUE, opacity=0.18)
        plot.band(minutes, low, high, BLUE, opacity=0.3)
        plot.line(minutes, median, BLUE)
    key = (
        "The line is the median, the dark band holds the middle half of the readings and the pale "
        "one nine tenths. The target range is green."
    )
    report.drawing(drawing.svg(), f"{caption} {key}")


def draw_profile(
    axes: Any, counts: NDArray[Any], unit: GlucoseUnit, top_mgdl: float | None = None
) -> None:
    """The median, and bands that hold the middle half and the middle nine tenths of readings."""
    from .plots import glucose_axis

    # The first and last values are held out to the edges. Joining them across midnight would
    # draw a leap that a short record never made.
    slots = np.arange(-1, len(counts) + 1)
    minutes = (slots + 0.5) * MINUTES_PER_DAY / len(counts)
    lowest, low, median, high, highest = profile_percentiles(counts).take(slots, 1, mode="clip")
    band: dict[str, Any] = {"color": BLUE, "linewidth": 0}
    axes.plot(minutes, median, color=BLUE, linewidth=1.8, label="Median")
    axes.fill_between(minutes, low, high, alpha=0.35, label="25–75%", **band)
    axes.fill_between(minutes, lowest, highest, alpha=0.18, label="5–95%", **band)
    glucose_axis(axes, unit, top_mgdl)
    ticks = range(0, MINUTES_PER_DAY + 1, 240)
    axes.set_xticks(ticks, [format_clock(tick) for tick in ticks])
    axes.set(xlim=(0, MINUTES_PER_DAY), xlabel="Time of day")
