"""Read subject, eye, visit and other columns from image names, with a pattern."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from retigraph.core.errors import InputError
from retigraph.ingest.reading.inputs import strip_extension
from retigraph.tables.cells import Conventions, convert_columns
from retigraph.tables.layout import Table, build_table

# 21015 and 21016 are UK Biobank's data fields for fundus photographs.
EYE_BY_CODE = dict.fromkeys(("left", "le", "l", "os", "21015"), "left")
EYE_BY_CODE |= dict.fromkeys(("right", "re", "r", "od", "21016"), "right")
EYE_CODES_HINT = "write left or right, L or R, or OS or OD"
EYE_REGEX = r"(?P<eye>(?i:left|le|l|os|right|re|r|od)(?![a-z])|2101[56](?!\d))"
PLACEHOLDER_PATTERN = re.compile(r"\{\w+\}")


@dataclass(frozen=True)
class NamePattern:
    regex: re.Pattern[str]
    lenient_regex: re.Pattern[str] | None = None  # accepts any text for {eye}, so that a message can name it

    @property
    def columns(self) -> list[str]:
        return list(self.regex.groupindex)


# Participant, data field, instance (the visit) and array index.
UK_BIOBANK_PATTERN = NamePattern(re.compile(r"(?:^|/)(?P<subject>\d{7})_(?P<eye>2101[56])_(?P<visit>\d)_\d+$"))


def translate_placeholder(placeholder: str, previous: str, following: str, separators: str, strict_eye: bool) -> str:
    """Return the regular expression for `placeholder`, which lies between the tokens `previous` and `following`.

    Next to a `*`, a placeholder takes one whole word, from one of `separators` to the next.
    """
    name = placeholder[1:-1].lower()
    if name == "eye" and strict_eye:
        could_split_word = previous == "*" or (following == "*" and PLACEHOLDER_PATTERN.fullmatch(previous))
        return ("(?<![A-Za-z])" if could_split_word else "") + EYE_REGEX
    if "{eye}" not in (placeholder, following) and PLACEHOLDER_PATTERN.fullmatch(following):
        raise InputError(f"the name pattern needs a separator between {placeholder} and {following}")
    if "*" not in (previous, following):
        return f"(?P<{name}>[^/]+?)"
    character = f"[^/{re.escape(separators)}]"
    start = f"(?<!{character})" if previous == "*" else ""
    end = f"(?!{character})" if following == "*" else ""
    return f"{start}(?P<{name}>{character}+?){end}"


def translate_template(template: str, strict_eye: bool) -> str:
    """Return a regular expression that matches the end of a name."""
    tokens = [token for token in re.split(r"(\{\w+\}|\*)", strip_extension(template.replace("\\", "/"))) if token]
    separators = "".join(re.findall(r"[-_. ]", PLACEHOLDER_PATTERN.sub("", "".join(tokens)))) or "_"
    parts = []
    for previous, token, following in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if PLACEHOLDER_PATTERN.fullmatch(token):
            parts.append(translate_placeholder(token, previous, following, separators, strict_eye))
        else:
            parts.append("[^/]*" if token == "*" else re.escape(token))
    return f"(?:^|/){''.join(parts)}$"


def compile_name_pattern(pattern: str) -> NamePattern:
    """Compile a template such as '{visit}/{subject}_{eye}*', or a regular expression with named groups."""
    try:
        if "(?P<" in pattern:
            compiled = NamePattern(re.compile(pattern))
        else:
            template = PLACEHOLDER_PATTERN.sub(lambda match: match[0].lower(), pattern)
            compiled = NamePattern(*(re.compile(translate_template(template, strict)) for strict in (True, False)))
    except re.error as error:
        raise InputError(f"the name pattern {pattern!r} cannot be used: {error.msg}") from None
    if not compiled.columns or "image" in compiled.columns:
        raise InputError("a name pattern needs a part other than image, as in '{subject}_{eye}_{visit}'")
    return compiled


def describe_mismatch(pattern: NamePattern, name: str) -> str:
    """Return why `name` gives no row."""
    match = pattern.regex.search(name) or (pattern.lenient_regex and pattern.lenient_regex.search(name))
    if match and "eye" in pattern.columns:
        return f"{name!r} fits the name pattern, but its eye is {match['eye']!r}; {EYE_CODES_HINT}"
    return f"{name!r} does not fit the name pattern"


def parse_names(pattern: NamePattern, names: Sequence[str], conventions: Conventions) -> tuple[Table, list[str]]:
    """Return a table with a row for each of `names` that fits `pattern`, and a note for each that does not."""
    matches = {name: match.groupdict() for name in names if (match := pattern.regex.search(name))}
    matches = {name: parts for name, parts in matches.items() if (parts.get("eye") or "l").lower() in EYE_BY_CODE}
    notes = [describe_mismatch(pattern, name) for name in names if name not in matches]
    if not matches:
        example = next((note for note in notes if "its eye" in note), next(iter(notes), "there are no images"))
        raise InputError(f"the name pattern fits no image's name: {example}")
    parts = {column: [groups[column] for groups in matches.values()] for column in pattern.columns}
    columns = convert_columns({"image": list(matches)} | parts, conventions)
    return build_table(columns, range(1, len(matches) + 1)), notes
