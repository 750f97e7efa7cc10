"""Detect Cypher that reads one of retigraph's properties from a label that never has it.

Neo4j warns only about a name that no node has. `MATCH (s:Segment {dataset: 'x'})` would match nothing, silently.
"""

import re
from collections.abc import Collection, Iterator

from retigraph.catalogue.schema import IMAGE_PROPERTIES
from retigraph.catalogue.vasculature import PARTS
from retigraph.store.cohort import read_datasets
from retigraph.store.database import Database
from retigraph.store.image_statements import SHARED_PROPERTIES

STRING_OR_COMMENT = re.compile(r"""//[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
NODE_PATTERN = re.compile(r"\(\s*(?P<variable>\w*)\s*:\s*(?P<labels>[\w\s|&:!]*?)\s*(?:\{(?P<map>[^{}]*)|\)|WHERE\b)")
MAP_KEY = re.compile(r"(?:^|,)\s*(\w+)\s*:")
PROPERTY_ACCESS = re.compile(r"(?<![\w.$])(\w+)\.(\w+)")
REBOUND_VARIABLE = re.compile(r"\bAS\s+(\w+)|[\[(]\s*(\w+)\s+IN\b", re.IGNORECASE)


def list_label_properties() -> dict[str, set[str]]:
    """Return the properties that retigraph writes on the nodes of each catalogued label."""
    properties = {
        table.removesuffix("s").title(): {measure.name for measure in measures}
        for table, measures in PARTS.items()
        if table != "crossings"
    }
    for label in properties.keys() - {"Segment", "Junction"}:
        properties[label] |= set(SHARED_PROPERTIES)
    properties["Segment"] |= {"points", "features"}
    return properties | {"Image": {*IMAGE_PROPERTIES, "subject", "visit"}}


LABEL_PROPERTIES = list_label_properties()


def find_property_uses(cypher: str) -> Iterator[tuple[str, str]]:
    """Yield (label, property) for each use in `cypher` whose node has one label beyond doubt."""
    code = STRING_OR_COMMENT.sub("''", cypher)
    labels_by_variable: dict[str, set[str]] = {}
    for node in NODE_PATTERN.finditer(code):
        labels_by_variable.setdefault(node["variable"], set()).add(node["labels"])
        yield from ((node["labels"], key) for key in MAP_KEY.findall(node["map"] or ""))
    rebound_variables = {name for names in REBOUND_VARIABLE.findall(code) for name in names}
    for variable, name in PROPERTY_ACCESS.findall(code):
        labels = labels_by_variable.get(variable, set())
        if len(labels) == 1 and variable not in rebound_variables:
            yield next(iter(labels)), name


def check_properties(database: Database, cypher: str) -> list[str]:
    """Return the warnings of `describe_absent_properties` for `cypher` and the metadata columns in `database`."""
    if all(name in LABEL_PROPERTIES.get(label, {name}) for label, name in find_property_uses(cypher)):
        return []  # the usual case needs no round trip
    metadata_columns = {name for dataset in read_datasets(database) for name in dataset.get("columns", ())}
    return describe_absent_properties(cypher, metadata_columns)


def describe_absent_properties(cypher: str, metadata_columns: Collection[str]) -> list[str]:
    """Return a warning for each property that `cypher` reads from a label that never has it.

    Only retigraph's own names and the user's `metadata_columns` are checked: users may add other properties to nodes.
    """
    properties = LABEL_PROPERTIES | {"Image": LABEL_PROPERTIES["Image"] | set(metadata_columns)}
    messages = []
    for label, name in dict.fromkeys(find_property_uses(cypher)):
        if label not in properties or name in properties[label]:
            continue
        pixel_name = name.removesuffix("_um") + "_px"
        if name.endswith("_um") and pixel_name in properties[label]:
            messages.append(f"{label} nodes have no property `{name}`; multiply `{pixel_name}` by Image.um_per_px")
        elif owners := sorted(owner for owner, names in properties.items() if name in names):
            messages.append(f"{label} nodes have no property `{name}`, so it is null; it is on {', '.join(owners)}")
    return messages
