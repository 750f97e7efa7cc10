"""Type checks of a correction's arguments, and the error that refers to segments."""

from collections.abc import Callable, Iterable
from math import isfinite
from numbers import Real

from retigraph.core.errors import InputError


class SegmentError(InputError):
    """A rejected correction whose message names `segments`, which a user interface may call something else."""

    def __init__(self, template: str, *segments: int) -> None:
        self.template = template  # has a field {0}, {1}... for each segment
        self.segments = segments
        super().__init__(self.format_message("segment {}".format))

    def format_message(self, name_segment: Callable[[int], str]) -> str:
        """Return the message with `name_segment(id)` for each segment."""
        return self.template.format(*map(name_segment, self.segments))


def validate_number(name: str, value: object) -> float:
    """Return `value` as a float. Raise InputError for the argument `name` unless it is a finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not isfinite(value):
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(value)


def validate_boolean(name: str, value: object) -> bool:
    """Return `value`. Raise InputError for the argument `name` unless it is a bool."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return value


def validate_choice[Option: str](name: str, value: object, options: Iterable[Option]) -> Option:
    """Return the one of `options` that equals `value`. Raise InputError for the argument `name` if none does."""
    for option in options:
        if isinstance(value, str) and value == option:
            return option
    raise InputError(f"{name} must be one of {', '.join(options)}, not {value!r}")
