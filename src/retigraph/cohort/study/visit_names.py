"""Order visits by their names. A name with two plausible readings that disagree has no order."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise

SCREENING, BASELINE, FOLLOW_UP, FINAL = range(4)
STAGE_BY_NAME = (
    dict.fromkeys(("screening", "screen", "run in"), SCREENING)
    | dict.fromkeys(("baseline", "base", "bl", "pre", "preop", "pre op", "before", "initial", "enrolment"), BASELINE)
    | dict.fromkeys(("follow up", "followup", "fu", "post", "postop", "post op", "after", "repeat"), FOLLOW_UP)
    | dict.fromkeys(("final", "last", "end", "exit", "end of study", "eos"), FINAL)
)
DAYS_BY_UNIT_REGEX = {"d(ays?)?": 1, "w(ks?|eeks?)?": 7, "m(os?|ths?|onths?)?": 30.4375, "y(rs?|ears?)?": 365.25}
ORDINAL_SERIES = (
    ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"),
    ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"),
    tuple("abcdefgh"),
)
FILLER_PATTERN = re.compile(r"\b(visit|follow up|followup|fu|post|after|at)\b")
NUMBER_REGEX = r"-?\d+(?:[.,]\d+)?"
YEAR_RANGE = range(1900, 2100)
# The date formats that a name's digits may have, by their shape. A space stands for any separator.
DATE_FORMATS = {
    re.compile(r"\d{7,8}"): ("%Y%m%d", "%d%m%Y", "%m%d%Y"),
    re.compile(r"\d{5,6}"): ("%y%m%d", "%d%m%y", "%m%d%y", "%Y%m", "%m%Y"),
    re.compile(r"\d+ \d+ \d+"): ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%y %m %d", "%d %m %y", "%m %d %y"),
}

type Rank = tuple[float, ...]
type Ranks = Mapping[str, Rank]  # by visit key


def sort_by_rank[T: (Rank, date)](ranks: Mapping[str, T]) -> list[str] | None:
    """Return the keys of `ranks` in ascending order of value; None if two values are equal."""
    keys = sorted(ranks, key=ranks.__getitem__)
    return None if any(ranks[first] == ranks[second] for first, second in pairwise(keys)) else keys


def select_if_unanimous(readings: Sequence[Ranks]) -> Ranks | None:
    """Return the first of `readings` if they all give the same order; else None."""
    orders = [sort_by_rank(ranks) for ranks in readings]
    return readings[0] if orders and orders.count(orders[0]) == len(orders) else None


def normalize_separators(key: str) -> str:
    """Replace underscores and hyphens with spaces, except a minus sign."""
    return re.sub(r"[\s_]+|-(?!\d)|(?<=\w)-", " ", key).strip()


def remove_fillers(key: str) -> str:
    return " ".join(FILLER_PATTERN.sub("", normalize_separators(key)).split())


def parse_first_number(text: str) -> float:
    return float(re.findall(NUMBER_REGEX, text)[0].replace(",", "."))


def parse_days(keys: Sequence[str]) -> dict[str, float] | None:
    """Return the number of days for keys such as '6 months', 'week 2' and 'y1'; None if one is not a duration."""
    days = {}
    for key in keys:
        for unit, unit_days in DAYS_BY_UNIT_REGEX.items():
            if re.fullmatch(rf"{unit} ?{NUMBER_REGEX}|{NUMBER_REGEX} ?{unit}", text := remove_fillers(key)):
                days[key] = unit_days * parse_first_number(text)
    return days if len(days) == len(keys) else None


def parse_date_digits(digits: str, date_format: str) -> date | None:
    """Return the date that `digits` spell in `date_format`, or None. A spreadsheet may have dropped a leading zero."""
    is_compact = " " not in digits
    digits = digits.zfill(len(digits) + len(digits) % 2) if is_compact else digits
    with suppress(ValueError):
        parsed = datetime.strptime(digits, date_format).date()
        if parsed.year in YEAR_RANGE and (not is_compact or parsed.strftime(date_format) == digits):
            return parsed
    return None


def list_date_readings(labels: Mapping[str, str], day_first: bool | None) -> list[Ranks]:
    """Return the ranks of the date-like `labels` in each format that fits all labels of the same shape."""
    all_digits = {key: " ".join(re.findall(r"\d+", label)) for key, label in labels.items()}
    readings: list[Ranks] = []
    for shape, formats in DATE_FORMATS.items():
        digits = {key: text for key, text in all_digits.items() if shape.fullmatch(text)}
        stated = [name for name in formats if "%d" in name and name.startswith("%d" if day_first else "%m")]
        for candidates in (formats,) if day_first is None else (stated, formats):
            parsed = [{key: parse_date_digits(text, name) for key, text in digits.items()} for name in candidates]
            if valid := [dates for dates in parsed if None not in dates.values()]:
                readings += [{key: (day.toordinal(),) for key, day in dates.items() if day} for dates in valid]
                break
    return readings


def rank_by_period_and_year(labels: Mapping[str, str]) -> Ranks | None:
    """Return (year, period) for labels that could be '12/19', '1219' or 'Q4 19'; None if one cannot."""
    ranks = {}
    for key, label in labels.items():
        match = re.fullmatch(r"\D*(\d\d?)\D+(\d\d)\D*", label) or re.fullmatch(r"\D*(0\d|1[0-2])(\d\d)\D*", label)
        if not match or not 1 <= int(match[1]) <= 53:
            return None
        ranks[key] = (int(match[2]), int(match[1]))
    return ranks


def rank_by_numbers(labels: Mapping[str, str]) -> Ranks | None:
    """Rank labels that differ only in their numbers: 'V2' and 'V10', '1.9' and '1.10', '2019 Q4' and '2020 Q1'."""
    parts = {key: tuple(int(part) for part in re.findall(r"(?:(?<!\w)-)?\d+", key)) for key in labels}
    if all(len(numbers) == 2 and numbers[1] in YEAR_RANGE for numbers in parts.values()):
        return {key: numbers[::-1] for key, numbers in parts.items()}
    if any(len(numbers) > 1 and numbers[0] < YEAR_RANGE.start < max(numbers) for numbers in parts.values()):
        return None
    readings: list[Ranks] = [parts]
    if all(len(re.findall(NUMBER_REGEX, key)) == 1 for key in labels):
        decimals = {key: (parse_first_number(key),) for key in labels}
        if sort_by_rank(decimals):  # otherwise 1.1 and 1.10 are both present, and are not decimals
            if any("." in key for key in labels) and all((4 * value).is_integer() for (value,) in decimals.values()):
                return decimals
            readings.append(decimals)
    if by_year := rank_by_period_and_year(labels):
        if all(re.match(r"[qh][1-4]\D", key) for key in labels):
            return by_year
        readings.append(by_year)
    return select_if_unanimous(readings)


def rank_by_ordinals(keys: Sequence[str]) -> Ranks | None:
    """Rank 'first visit' and 'second visit', 'ii' and 'iv', or 'a' and 'b'."""
    words = {key: remove_fillers(key) for key in keys}
    series = next((series for series in ORDINAL_SERIES if set(words.values()) <= set(series)), None)
    return {key: (series.index(word),) for key, word in words.items()} if series else None


class VisitNameSorter:
    """Orders visit keys by name. `labels` has every visit of the study, since any of them can rule out a format."""

    def __init__(self, labels: Mapping[str, str], day_first: bool | None) -> None:
        self.labels = labels
        self.date_readings = list_date_readings(labels, day_first)
        self.cache: dict[tuple[str, ...], list[str] | None] = {}

    def sort_keys(self, keys: tuple[str, ...]) -> list[str] | None:
        """Return `keys`, earliest first; None if their order is unclear."""
        if keys not in self.cache:
            ranks = self.rank_by_stage(keys)
            self.cache[keys] = None if ranks is None else sort_by_rank(ranks)
        return self.cache[keys]

    def rank_by_stage(self, keys: Sequence[str]) -> Ranks | None:
        """Rank screening, then baseline, then the follow-up visits among themselves, then the final visit."""
        names = {key: normalize_separators(key).removesuffix(" visit") for key in keys}
        stages = {key: STAGE_BY_NAME.get(name, FOLLOW_UP) for key, name in names.items()}
        follow_ups = [key for key in keys if stages[key] == FOLLOW_UP]
        if not follow_ups or (len(follow_ups) == 1 and names[follow_ups[0]] in STAGE_BY_NAME):
            return {key: (stage,) for key, stage in stages.items()}
        if days := parse_days(follow_ups):  # days before baseline are negative
            return {key: (BASELINE if days.get(key, 1) <= 0 else stages[key], days.get(key, 0)) for key in keys}
        ranks = self.rank_by_digits(follow_ups) or rank_by_ordinals(follow_ups)
        return None if ranks is None else {key: (stages[key], *ranks.get(key, ())) for key in keys}

    def rank_by_digits(self, keys: Sequence[str]) -> Ranks | None:
        """Rank keys that have the same words, as dates if they can be dates and otherwise as numbers."""
        if len({re.sub(r"[\d\W_]+", "", key) for key in keys}) > 1 or not all(re.search(r"\d", key) for key in keys):
            return None
        dated = [ranks for ranks in self.date_readings if all(key in ranks for key in keys)]
        if dated:
            return select_if_unanimous([{key: ranks[key] for key in keys} for ranks in dated])
        if len(keys) > 1 and any(re.search(r"(?<!\d)\d{7,8}(?!\d)", key) for key in keys):
            year_first = all(re.match(r"\D*(19|20)\d\d[01]\d[0-3]\d", key) for key in keys)
            if not year_first:  # dates of which one is mistyped
                return None
        return rank_by_numbers({key: self.labels[key] for key in keys})
