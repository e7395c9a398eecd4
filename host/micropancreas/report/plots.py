"""The house style, and the axes that several reports share. Glucose is always plotted in mg/dL."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler

from ..targets import (
    HIGH_MGDL,
    LOW_MGDL,
    VERY_HIGH_MGDL,
    VERY_LOW_MGDL,
    format_glucose,
    format_share,
)
from ..units import GlucoseUnit
from .drawing import envelope as envelope
from .scales import (
    BLUE,
    GREEN,
    GREY,
    GRID,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    YELLOW,
    glucose_ticks,
    time_ticks,
)

SERIES = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GREY)

STYLE: dict[Any, Any] = {
    # A user's own matplotlibrc must not restyle a report.
    **{key: rcParamsDefault[key] for key in rcParamsDefault if not key.startswith("backend")},
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=SERIES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "grid.color": GRID,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "micropancreas",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}


def glucose_axis(
    axes: Axes,
    unit: GlucoseUnit,
    top_mgdl: float | None = None,
    band: bool = True,
    label: str = "Glucose",
) -> None:
    """Tick and label the y axis in `unit`, and shade the target range. Call it after plotting."""
    bottom_mgdl = min(axes.get_ylim()[0], 40) if axes.has_data() else 40
    top_mgdl = top_mgdl or max(axes.get_ylim()[1], 220)
    ticks = glucose_ticks(bottom_mgdl, top_mgdl, unit, band)
    if band:
        axes.axhspan(LOW_MGDL, HIGH_MGDL, color=GREEN, alpha=0.1, linewidth=0, zorder=0)
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set_ylim(max(bottom_mgdl, 0), top_mgdl)
    axes.set_ylabel(f"{label} ({unit})")


def time_axis(axes: Axes, first_minute: float, last_minute: float) -> None:
    """Tick an x axis that is in minutes since a midnight: by the clock, or by the day if long."""
    name, labels, marks = time_ticks(first_minute, last_minute)
    axes.set_xticks(list(labels), list(labels.values()))
    if marks != list(labels):
        axes.set_xticks(marks, minor=True)
        axes.tick_params("x", length=0, pad=5)
        axes.tick_params("x", which="minor", length=5)
    axes.set(xlabel=name, xlim=(first_minute, last_minute))


def legend(axes: Axes, columns: int | None = None) -> None:
    """A legend above the axes, where it hides no data."""
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        axes.legend(
            handles,
            labels,
            ncols=columns or min(len(handles), 6),
            loc="lower right",
            bbox_to_anchor=(1, 1),
            borderaxespad=0,
            columnspacing=1.4,
            handlelength=1.5,
        )


def range_bars(axes: Axes, bars: Mapping[str, Mapping[str, float]], unit: GlucoseUnit) -> None:
    """One stacked bar of time in each glucose range for each named set of metrics."""
    keys = ("below_54_pct", "below_70_pct", "time_in_range_pct", "above_180_pct", "above_250_pct")
    shares = np.array([[metrics[key] for metrics in bars.values()] for key in keys])
    shares[1] -= shares[0]
    shares[3] -= shares[4]
    very_low, low, high, very_high = (
        format_glucose(mgdl, unit, with_unit=False)
        for mgdl in (VERY_LOW_MGDL, LOW_MGDL, HIGH_MGDL, VERY_HIGH_MGDL)
    )
    ranges = (
        (f"Below {very_low}", "#7a2a00", "white"),
        (f"{very_low}–{low}", RED, "white"),
        (f"{low}–{high}", GREEN, "white"),
        (f"{high}–{very_high}", YELLOW, INK),
        (f"Above {very_high} {unit}", ORANGE, INK),
    )
    rows = range(len(bars))
    starts = shares.cumsum(axis=0) - shares
    for (label, colour, ink), share, start in zip(ranges, shares, starts, strict=True):
        drawn = axes.barh(rows, share, 0.65, start, color=colour, label=label)
        labels = [f"{value:.1f}" if value >= 4 else "" for value in share]
        axes.bar_label(drawn, labels, label_type="center", color=ink)
    axes.set_yticks(rows, list(bars))
    axes.set(xlim=(0, 100), ylim=(len(bars) - 0.5, -0.5), xlabel="Time (%)")
    # The share that matters most is too thin to hold a label.
    lows = [f"{format_share(metrics['below_70_pct'])} below {low}" for metrics in bars.values()]
    for row, text in enumerate(lows):
        axes.text(101, row, text, va="center")
    axes.grid(visible=False)
    legend(axes)
