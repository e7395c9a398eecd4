"""What the readers of JSON share: a file as a list of objects, and their numbers and times."""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...files.dates import parse_times
from ...files.layouts import NoLayoutError, header_key
from ...files.tables import MAX_ROWS
from ...units import MINUTES_PER_DAY
from ..identity import several_people
from ..part import Part
from ..record import LIMITS, Floats, Kind
from .columns import HIGH_MGDL, LOW_MGDL

Document = dict[str, Any]

MS_PER_MINUTE = 60_000

_EPOCH_MINUTES = (365 * MINUTES_PER_DAY, 230 * 365 * MINUTES_PER_DAY)
_FIRST_EPOCH_SECOND = 1e9
_NOT_SPACE = re.compile(r"\S")
_OWN_KEYS = {"sgv", "eventType", "store", "carbratio", "time"}
# Not "subject" or "user", which name the app that uploaded.
_PERSON = re.compile("(patient|participant|person)(id)?|(user|subject)id")


def parse_documents(path: Path, text: str) -> list[Document]:
    if text.count("{") > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} JSON objects")
    decoder = json.JSONDecoder(object_hook=_untagged if '"$' in text else None)
    documents: list[Any] = []
    end = 0
    # mongoexport writes one document to a line, and pages of the API get pasted together.
    while start := _NOT_SPACE.search(text, end):
        try:
            found, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not JSON: {error}") from None
        if isinstance(found, dict) and not found.keys() & _OWN_KEYS:
            # Lists of documents, under names such as "result" or "entries".
            lists = [value for value in found.values() if isinstance(value, list)]
            found = [each for listed in lists for each in listed] if lists else found
        documents += found if isinstance(found, list) else [found]
    if not end or not all(isinstance(each, dict) for each in documents):
        raise unknown_format(path)
    for key in set().union(*documents):
        named = _PERSON.fullmatch(header_key(key))
        if named and len({str(each[key]) for each in documents if each.get(key)}) > 1:
            raise several_people(path, f"the field {key!r}")
    return documents


def unknown_format(path: Path) -> NoLayoutError:
    return NoLayoutError(
        f"{path} holds no Nightscout entries, treatments or profile, nor Tidepool data; "
        "no other JSON format can be read"
    )


def number(value: Any) -> float:
    """NaN for what is none."""
    if value is None or value is True or value is False:
        return math.nan
    try:
        found = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return found if math.isfinite(found) else math.nan


def numbers(documents: list[Document], key: str) -> Floats:
    return np.array([number(each.get(key)) for each in documents], float)


def amounts(raw: list[Any], part: Part, name: str, kind: Kind, scale: Floats | float = 1) -> Floats:
    """Values within the limits of their kind. Any other that is not blank is counted."""
    with np.errstate(over="ignore"):
        values = np.array(list(map(number, raw)), float) * scale
    low, high = LIMITS[kind]
    usable = (values >= low) & (values <= high)
    given = len(raw) - raw.count(None) - raw.count("")
    part.drops.add(f"{name} is not a number from {low:g} to {high:g}", given - int(usable.sum()))
    return np.where(usable, values, np.nan)


def add_sensor_values(
    part: Part, minutes: Floats, raw: list[Any], scale: Floats | float = 1
) -> None:
    mgdl = amounts(raw, part, "reading", "glucose_mgdl", scale)
    part.drops.add("entry has no reading", raw.count(None) + raw.count(""))
    # Low and High are stored one step beyond the sensor's range.
    censored = np.isin(mgdl.round(), [LOW_MGDL - 1, HIGH_MGDL + 1])
    part.add("glucose_mgdl", minutes, mgdl, censored=censored)


def nested(value: Any, *keys: str) -> Any:
    """What lies under `keys` in an object, or in JSON that was stored as text. Else None."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def times(documents: list[Document], *keys: str) -> tuple[Floats, Floats]:
    """Minutes since 1970 in UTC, and any offset, from the first of `keys` that holds a time."""
    minutes, offsets = np.full((2, len(documents)), np.nan)
    for key in keys:
        undated = np.flatnonzero(np.isnan(minutes)).tolist()
        rows = np.array([row for row in undated if key in documents[row]], int)
        if not len(rows):
            continue
        values = [documents[row][key] for row in rows.tolist()]
        # Failing to read each date as a number would take longer than reading it.
        found = np.array([math.nan if ":" in str(each) else number(each) for each in values])
        # Some uploaders count seconds.
        seconds = (found > _FIRST_EPOCH_SECOND) & (found < _EPOCH_MINUTES[0] * MS_PER_MINUTE)
        found /= np.where(seconds, 60, MS_PER_MINUTE)
        texts = np.flatnonzero(np.isnan(found))
        parsed = parse_times(str(values[row]).lower() for row in texts.tolist())
        found[texts] = parsed.local.astype(np.int64) / 60 - np.nan_to_num(parsed.utc_offset_min)
        offsets[rows[texts]] = parsed.utc_offset_min
        plausible = (found > _EPOCH_MINUTES[0]) & (found < _EPOCH_MINUTES[1])
        minutes[rows] = np.where(plausible, found, np.nan)
    return minutes, offsets


def _untagged(value: Document) -> Any:
    """MongoDB writes a number as {"$numberLong": "1"}, and so on."""
    return next(iter(value.values())) if len(value) == 1 and min(value).startswith("$") else value
