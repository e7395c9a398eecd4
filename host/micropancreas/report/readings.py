"""A timeline's panel of sensor readings, over the target range."""

import numpy as np
from numpy.typing import ArrayLike

from ..units import GlucoseUnit
from .drawing import DOT, Limits
from .scales import INK, glucose_ticks
from .timeline import Panel, Timeline


def readings_panel(
    timeline: Timeline,
    unit: GlucoseUnit,
    height: float,
    limits_mgdl: Limits,
    readings: tuple[ArrayLike, ArrayLike],
) -> Panel:
    """`readings` are minutes and mg/dL. Those outside the timeline are left off."""
    ticks = glucose_ticks(*limits_mgdl, unit, band=True)
    panel = Panel(timeline, f"Glucose ({unit})", height, limits_mgdl, ticks)
    first, last = timeline.minutes
    panel.shade_target_range(first, last)
    minutes, mgdl = map(np.asarray, readings)
    shown = (minutes >= first) & (minutes <= last)
    panel.marks(minutes[shown], mgdl[shown], DOT, INK, "Reading")
    return panel
