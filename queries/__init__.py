"""The query library: one .cypher file per query, each with a header that documents it.

// A one-line summary.
// $name = default: what the parameter does
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from numbers import Real
from typing import Any

from retigraph.catalogue import IMAGES
from retigraph.catalogue.measure import Measure
from retigraph.catalogue.participants import EYE_RULES
from retigraph.core.errors import InputError
from retigraph.core.suggestions import suggest_name

type Parameters = Mapping[str, Any]
type ReadStatement = Callable[..., Sequence[Mapping[str, Any]]]  # runs read-only Cypher with named parameters

PARAMETER_DECLARATION = re.compile(r"^// \$(\w+) = (.+?): .+$", re.MULTILINE)
TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\w+|\S)""", re.DOTALL)
TEXT_PARAMETERS = ("dataset", "image", "subject", "camera")
PARAMETER_CHOICES = {"eyes": EYE_RULES, "depends_on": ("field", "scale", "nothing")}
IMAGE_MEASURES = {measure.name: measure for measure in IMAGES}
READ_DATASETS = "MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL RETURN d.name AS name, d.columns AS columns"
FIND_MIXED_PIXEL_SIZES = """
MATCH (d:Dataset)-[:HAS_IMAGE]->(i:Image {duplicate: false, status: 'ok'})
WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset) AND (i.gradable OR $ungradable)
    AND ($camera IS NULL OR i.camera = $camera)
WITH CASE WHEN $by IN ['camera', 'camera_format'] THEN i[$by] END AS group,
    collect(DISTINCT [i.camera, i.camera_format]) AS cameras
WHERE size(cameras) > 1
RETURN cameras[0][0] AS first, cameras[1][0] AS second LIMIT 1
"""


@dataclass(frozen=True)
class LibraryQuery:
    name: str
    cypher: str

    @property
    def summary(self) -> str:
        return self.cypher.splitlines()[0].removeprefix("// ")

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: json.loads(default) for name, default in PARAMETER_DECLARATION.findall(self.cypher)}

    def bind(self, parameters: Parameters) -> dict[str, Any]:
        """Return the defaults, updated with `parameters`. Raise InputError for an unknown name or invalid value."""
        defaults = self.defaults
        for name, value in parameters.items():
            if name not in defaults:
                raise InputError(f"{self.name} has no parameter {name!r}; it has {', '.join(defaults)}")
            validate_parameter(name, value, defaults[name])
        return defaults | dict(parameters)


def classify_value(value: object) -> type:
    """Return the type of `value`, with all numbers as one type."""
    return next((kind for kind in (bool, Real, str) if isinstance(value, kind)), type(value))


def validate_parameter(name: str, value: object, default: object) -> None:
    if value is None and default is None:
        return
    if name in TEXT_PARAMETERS and not isinstance(value, str):
        raise InputError(f"{name} takes text, not {value!r}")
    if default is not None and classify_value(value) is not classify_value(default):
        raise InputError(f"{name} takes a value like {json.dumps(default)}, not {value!r}")
    if name in PARAMETER_CHOICES and value not in PARAMETER_CHOICES[name]:
        raise InputError(f"{name} is one of {', '.join(PARAMETER_CHOICES[name])}, not {value!r}")


@cache
def load_library() -> dict[str, LibraryQuery]:
    """Return the library's queries by name, in alphabetical order."""
    paths = {
        path.name.removesuffix(".cypher"): path for path in files(__name__).iterdir() if path.name.endswith(".cypher")
    }
    return {name: LibraryQuery(name, paths[name].read_text(encoding="utf-8")) for name in sorted(paths)}


def tokenize_cypher(cypher: str) -> list[str]:
    """Return the tokens of `cypher`, without comments, whitespace and semicolons."""
    return [token for token in TOKEN.findall(cypher) if token not in ("", ";")]


def find_library_query(name_or_cypher: str) -> LibraryQuery | None:
    """Return the library query with this name, or with this text in any layout."""
    library = load_library()
    if name_or_cypher in library:
        return library[name_or_cypher]
    tokens = tokenize_cypher(name_or_cypher)
    return next((query for query in library.values() if tokenize_cypher(query.cypher) == tokens), None)


def parse_parameter(name: str, text: str, query: LibraryQuery | None = None) -> Any:
    """Parse a command-line value as JSON, or keep it as text if it is not JSON or if parameter `name` takes text."""
    if name in TEXT_PARAMETERS or (query and isinstance(query.defaults.get(name), str)):
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text


def validate_names(parameters: Parameters, datasets: Sequence[Mapping[str, Any]]) -> None:
    """Reject a `measure`, `by` or `dataset` that the store does not have, which Neo4j would read as null."""
    metadata_columns = [name for dataset in datasets for name in dataset.get("columns") or ()]
    valid_names = {
        "measure": [measure.name for measure in IMAGES if measure.type in (int, float)] + metadata_columns,
        "by": [*IMAGE_MEASURES, *metadata_columns],
        "dataset": [dataset["name"] for dataset in datasets],
    }
    for parameter, names in valid_names.items():
        value = parameters.get(parameter)
        if value is not None and value not in names:
            problem = "is not a number in this store" if parameter == "measure" else "is not in this store"
            raise InputError(f"{parameter} {value!r} {problem}{suggest_name(value, names)}")


def validate_pixel_scope(parameters: Parameters, read: ReadStatement) -> None:
    """Reject a query that would pool a measure in pixels over different pixel sizes."""
    scope = {name: parameters.get(name) for name in ("dataset", "camera", "by")}
    if mixed := read(FIND_MIXED_PIXEL_SIZES, **scope, ungradable=parameters.get("ungradable") is True):
        raise InputError(
            f"pixels differ between cameras, such as {mixed[0]['first']!r} and {mixed[0]['second']!r}: "
            "ask for a measure in microns, for one dataset and camera, or for a distribution by camera_format"
        )


def get_dependence(measure: Measure | None) -> str:
    """Return the `depends_on` parameter for `measure`, which is None for a metadata column."""
    if measure and measure.depends_on_scale:
        return "scale"
    return "field" if measure and measure.depends_on_field else "nothing"


def prepare_query(cypher: str, parameters: Parameters, read: ReadStatement) -> tuple[str, dict[str, Any]]:
    """Return the validated Cypher and parameters to run.

    `cypher` is a library query's name or text, or the user's own Cypher. An edited copy of a library query keeps the
    checks on `measure`, and gets `depends_on` too.
    """
    bound = dict(parameters)
    if query := find_library_query(cypher):
        cypher = query.cypher
        bound = query.bind(parameters)
        if "measure" in bound or bound.get("dataset") is not None:
            validate_names(bound, read(READ_DATASETS))
    used_names = set(re.findall(r"\$(\w+)", cypher))
    measure = IMAGE_MEASURES.get(str(bound.get("measure"))) if "measure" in used_names else None
    if measure and measure.unit == "px":
        validate_pixel_scope({name: value for name, value in bound.items() if name in used_names}, read)
    if "depends_on" in used_names and bound.get("depends_on") is None:
        bound["depends_on"] = get_dependence(measure)
    return cypher, bound
