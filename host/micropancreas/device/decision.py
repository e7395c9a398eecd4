"""One control step in the host's units: the firmware's request words in, its answer words out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import EnumType, IntFlag, StrEnum
from functools import cache
from itertools import dropwhile, takewhile
from types import ModuleType
from typing import TYPE_CHECKING, Any

from micropancreas_fw import messages

from ..errors import InputError
from ..units import MINUTES_PER_DAY

FORECAST_MINUTES = messages.FORECAST_MINUTES
MAX_CARBS_G = messages.REQUEST_RANGES[messages.CARBS_DG][1] / 10


# What a step may carry beyond the basic words, by the name of its argument.
FURTHER_WORDS = {
    "target_mgdl": messages.TARGET_MGDL,
    "rescue_g": messages.RESCUE_DG,
    "retracted_g": messages.RETRACTED_DG,
    "delivered_u=None": messages.UNREPORTED,
}
_ALARM_PREFIX = "ALARM_"


def reason_names(module: ModuleType) -> dict[int, str]:
    """The name of each reason that a tree's messages.py lists, by its code."""
    listed = dropwhile(lambda name: name != "CRITIC", vars(module))
    names = takewhile(lambda name: name != "FIRST_OWN_REASON" and _ALARM_PREFIX not in name, listed)
    return {getattr(module, name): name for name in names}


class _Listed(EnumType):
    """Of an enumeration whose members the firmware lists, where a type checker cannot see them."""

    if TYPE_CHECKING:

        def __getattr__(cls, name: str) -> Any: ...


class Reason(StrEnum, metaclass=_Listed):
    """What had the last word on a dose."""

    _ignore_ = "listed"
    for listed in reason_names(messages).values():
        vars()[listed] = listed.lower()


class Alarm(IntFlag, metaclass=_Listed):
    _ignore_ = "listed"
    for listed in vars(messages):
        if listed.startswith(_ALARM_PREFIX):
            vars()[listed.removeprefix(_ALARM_PREFIX)] = getattr(messages, listed)


REASONS: dict[int, Reason] = {code: Reason[name] for code, name in reason_names(messages).items()}
"""Each of the shipped firmware's reasons, by its code."""


def reason_of(code: int, names: Mapping[int, str] | None = None) -> Reason:
    """Any firmware's reason. One that has no name, here or in `names`, is called `code_N`."""
    name = names and names.get(code)
    if not name and code in REASONS:
        return REASONS[code]
    return _reason_called(name or f"CODE_{code}")


@cache
def _reason_called(name: str) -> Reason:
    if name in Reason.__members__:
        return Reason[name]
    stranger = str.__new__(Reason, name.lower())
    stranger._name_, stranger._value_ = name, name.lower()
    return stranger


@dataclass(frozen=True, slots=True)
class Decision:
    insulin_u: float
    """All insulin for the next five minutes, basal included."""
    reason: Reason
    alarms: Alarm
    proposal_u: float
    on_board_u: float
    spread_30_mgdl: int
    """Half the width of the 30-minute forecast's 90% interval."""
    spread_60_mgdl: int
    forecast_mgdl: tuple[int, ...]
    """Glucose at each of FORECAST_MINUTES from now, given this dose and then scheduled basal."""

    @classmethod
    def from_words(
        cls, words: Sequence[int], reason: Callable[[int], Reason] = reason_of
    ) -> "Decision":
        return cls(
            words[messages.INSULIN_MU] / 1000,
            reason(words[messages.REASON]),
            Alarm(words[messages.ALARMS]),
            words[messages.PROPOSAL_MU] / 1000,
            words[messages.ON_BOARD_MU] / 1000,
            words[messages.SPREAD_30_MGDL],
            words[messages.SPREAD_60_MGDL],
            tuple(words[messages.FORECAST_MGDL : messages.ANSWER_WORDS]),
        )


class Decider(ABC):
    """The firmware, wherever it runs: on this computer, or on a board."""

    def step(
        self,
        minute: int,
        glucose_mgdl: float | None,
        carbs_g: float | None = 0.0,
        delivered_u: float | None = None,
        target_mgdl: float | None = None,
        rescue_g: float | None = 0.0,
        retracted_g: float | None = 0.0,
        *,
        reading_age_s: float | None = 0,
        clock_minute: int | None = None,
        user_suspended: bool = False,
    ) -> Decision:
        """Decide the next five minutes' insulin. Call it once in each five-minute slot.

        `minute` counts up from a midnight, unless `clock_minute` gives the time of day.
        `glucose_mgdl` is None when there is no reading. `carbs_g` is what was announced and
        `delivered_u` what the pump gave, both since the previous step; None means the last dose
        and scheduled basal since. `target_mgdl` holds for this step alone. `rescue_g` was eaten
        against a low, and `retracted_g` takes back carbs announced by mistake. Repeating the last
        call returns the same decision, which is not a second dose.
        """
        request = request_words(
            minute,
            glucose_mgdl,
            carbs_g,
            delivered_u,
            target_mgdl,
            rescue_g,
            retracted_g,
            reading_age_s=reading_age_s,
            clock_minute=clock_minute,
            user_suspended=user_suspended,
        )
        return self._decide(request)

    @abstractmethod
    def _decide(self, request: list[int]) -> Decision: ...


def request_words(
    minute: int,
    glucose_mgdl: float | None,
    carbs_g: float | None = 0.0,
    delivered_u: float | None = None,
    target_mgdl: float | None = None,
    rescue_g: float | None = 0.0,
    retracted_g: float | None = 0.0,
    *,
    reading_age_s: float | None = 0,
    clock_minute: int | None = None,
    user_suspended: bool = False,
) -> list[int]:
    """The firmware's request. Values that it would refuse are an InputError that names them."""
    minute_word = _word("minute", minute, messages.MINUTE)
    if clock_minute is None:
        clock_minute = minute_word % MINUTES_PER_DAY
    glucose_word = messages.NO_READING
    if glucose_mgdl is not None:
        # A reading of zero is a sensor error, which is not the same as no reading.
        glucose_word = max(_word("glucose_mgdl", glucose_mgdl, messages.GLUCOSE_MGDL), 1)
    newest_s, oldest_s = messages.REQUEST_RANGES[messages.READING_AGE_S]
    age_s = min(max(_amount("reading_age_s", reading_age_s), newest_s), oldest_s)
    return [
        minute_word,
        _word("clock_minute", clock_minute, messages.CLOCK_MINUTE),
        glucose_word,
        _word("reading_age_s", age_s, messages.READING_AGE_S),
        _word("carbs_g", _amount("carbs_g", carbs_g), messages.CARBS_DG, 10),
        _word("delivered_u", _amount("delivered_u", delivered_u), messages.DELIVERED_MU, 1000),
        int(bool(user_suspended)),
        0 if target_mgdl is None else _target_word(target_mgdl),
        _word("rescue_g", _amount("rescue_g", rescue_g), messages.RESCUE_DG, 10),
        _word("retracted_g", _amount("retracted_g", retracted_g), messages.RETRACTED_DG, 10),
        int(delivered_u is None),
    ]


def refusal_error(request: Sequence[int]) -> InputError:
    """Why a configured controller refuses this request."""
    ranges = zip(request, messages.REQUEST_RANGES, strict=True)
    low_target = 0 < request[messages.TARGET_MGDL] < messages.LOWEST_TARGET_MGDL
    if low_target or not all(low <= word <= high for word, (low, high) in ranges):
        return InputError(f"the firmware refuses the request {request}: a word is out of range")
    minute = request[messages.MINUTE]
    return InputError(f"minute {minute} is not in a later five-minute slot than the last step")


def _target_word(target_mgdl: float) -> int:
    low, high = messages.LOWEST_TARGET_MGDL, messages.HIGHEST_TARGET_MGDL
    return _within("target_mgdl", target_mgdl, low, high, 1)


def _word(name: str, value: float, offset: int, scale: int = 1) -> int:
    return _within(name, value, *messages.REQUEST_RANGES[offset], scale)


def _within(name: str, value: float, low: int, high: int, scale: int) -> int:
    scaled = _number(name, value) * scale
    # Written so that NaN fails too.
    if not low <= scaled <= high:
        raise InputError(f"{name} must be from {low / scale:g} to {high / scale:g}, not {value}")
    return round(scaled)


def _amount(name: str, value: float | None) -> float:
    return 0.0 if value is None else _number(name, value)


def _number(name: str, value: Any) -> float:
    """As a Python float, since numpy's narrow types overflow or round when scaled."""
    if type(value) is float:
        return value
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, str | bytes):
            return float(value.item() if hasattr(value, "item") else value)
    raise InputError(f"{name} must be a number, not {value!r:.60}")
