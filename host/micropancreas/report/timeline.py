"""Panels stacked on one time axis."""

from collections.abc import Callable
from typing import Any

from .drawing import Box, Drawing, Limits, Plot
from .scales import Ticks, time_ticks

_LEFT, _RIGHT, _LEGEND_HEIGHT = 112, 632, 21


class Timeline(Drawing):
    def __init__(self, first_minute: float, last_minute: float) -> None:
        super().__init__()
        self.minutes = (first_minute, last_minute)

    def svg(self) -> str:
        """Finish with the time axis."""
        foot = Plot(self, Box(_LEFT, _RIGHT, self.bottom, self.bottom), self.minutes, (0, 1))
        foot.x_axis(*time_ticks(*self.minutes))
        return super().svg()


class Panel(Plot):
    """The next panel down. Its x values are minutes since a midnight."""

    def __init__(
        self,
        timeline: Timeline,
        name: str,
        height: float,
        limits: Limits,
        ticks: Ticks,
        scale: Callable[[Any], Any] = lambda values: values,
    ) -> None:
        top = timeline.bottom + (_LEGEND_HEIGHT if name else _LEGEND_HEIGHT / 2)
        timeline.bottom = top + height
        box = Box(_LEFT, _RIGHT, top, timeline.bottom)
        super().__init__(timeline, box, timeline.minutes, limits, scale)
        self.y_axis(name, ticks)
