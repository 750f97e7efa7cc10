"""Spelling suggestions for error messages."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return "; did you mean 'x'?" with the closest of `valid_names`, or "" if none is close to `name`."""
    matches = get_close_matches(name, list(valid_names), 1)
    return f"; did you mean {matches[0]!r}?" if matches else ""
