"""Order each subject's visits: by the user's list, else by a date column, else by their names."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import lru_cache

from retigraph.cohort.study.visit_names import VisitNameSorter, sort_by_rank
from retigraph.core.errors import InputError
from retigraph.tables.cells import Cell, format_cell

# Date columns with these names do not hold the date of a visit.
OTHER_DATE_PATTERN = re.compile(r"birth|dob|death|diagnos|surgery|grad|review|enter|entry|export|upload|next|previous")

type VisitValues = Mapping[str, Sequence[Mapping[str, Cell]]]  # by visit key, the metadata of each photograph


@lru_cache(maxsize=100_000, typed=True)
def get_visit_key(visit: Cell) -> str | None:
    """Return what all spellings of a visit share: 'V01' and 'v1' both give 'v1'."""
    text = format_cell(visit)
    return text and re.sub(r"(?<![\d.,])0+(?=\d)", "", " ".join(text.casefold().split()))


def choose_visit_spellings(visits: Collection[Cell]) -> dict[str, Cell]:
    """Return one spelling for each visit key. All become text unless all `visits` are numbers or all are dates."""
    types = {float if type(visit) is int else type(visit) for visit in visits}
    return {
        str(get_visit_key(visit)): visit if len(types) == 1 else format_cell(visit) for visit in sorted(visits, key=str)
    }


def validate_visit_order(visits: Collection[Cell], visit_order: Sequence[str]) -> None:
    """Raise InputError if `visit_order` omits one of `visits`, as it does when it has a misspelling."""
    listed_keys = {None, *map(get_visit_key, visit_order)}
    if omitted := sorted({str(visit) for visit in visits if get_visit_key(visit) not in listed_keys}):
        raise InputError(f"--visit-order omits {', '.join(map(repr, omitted[:10]))}")


def sort_by_dates(visits: VisitValues, date_columns: Sequence[str]) -> list[str] | None:
    """Return the visit keys, earliest first, if all columns that give each visit its own date agree; else None."""
    orders = set()
    for column in date_columns:
        dates = {
            key: min((value for row in rows if isinstance(value := row.get(column), date)), default=date.min)
            for key, rows in visits.items()
        }
        if date.min not in dates.values() and (order := sort_by_rank(dates)):
            orders.add(tuple(order))
    return list(orders.pop()) if len(orders) == 1 else None


class VisitSorter:
    """Orders the visits of one subject at a time.

    Parameters
    ----------
    spellings : mapping of str to Cell
        Every visit of the study, by key.
    visit_order : sequence of str
        The user's list of visits, earliest first. It may be empty.
    date_columns : collection of str
        The columns that hold dates.
    day_first : bool or None
        Whether a visit named like 01022024 starts with the day, if the user said so.
    """

    def __init__(
        self,
        spellings: Mapping[str, Cell],
        visit_order: Sequence[str],
        date_columns: Collection[str],
        day_first: bool | None,
    ) -> None:
        self.labels = {key: str(format_cell(visit)) for key, visit in spellings.items()}
        self.listed_keys = [get_visit_key(visit) for visit in visit_order]
        self.date_columns = [name for name in date_columns if not OTHER_DATE_PATTERN.search(name)]
        self.name_sorter = VisitNameSorter(self.labels, day_first)

    def sort_visits(self, visits: VisitValues) -> list[str] | None:
        """Return the keys of one subject's `visits`, earliest first; None if their order is unclear."""
        if len(visits) < 2:
            return list(visits)
        if all(key in self.listed_keys for key in visits):
            return sorted(visits, key=self.listed_keys.index)
        return sort_by_dates(visits, self.date_columns) or self.name_sorter.sort_keys(tuple(sorted(visits)))

    def describe_unclear_order(self, subject: str, keys: Collection[str]) -> str:
        names = ", ".join(repr(self.labels[key]) for key in keys)
        return (
            f"the order of visits {names} (subject {subject!r}) is unclear; list all the visits, earliest first, "
            "with --visit-order A,B,C, or give the table a column of dates; if the names are dates, give --dates"
        )
