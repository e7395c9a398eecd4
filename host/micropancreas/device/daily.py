"""Many patients' therapy settings as arrays, for code that steps them all at once."""

from collections.abc import Sequence

import numpy as np

from ..units import MINUTES_PER_DAY
from .therapy import Therapy


def by_minute(therapies: Sequence[Therapy], setting: str) -> np.ndarray:
    """A setting that may have a schedule, as [minute of the day, patient]."""
    table = np.empty((len(therapies), MINUTES_PER_DAY))
    for row, therapy in zip(table, therapies, strict=True):
        for segment in therapy.segments:
            row[segment.start_minute :] = getattr(segment, setting)
    return table.T
