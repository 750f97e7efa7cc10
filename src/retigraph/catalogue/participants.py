"""The tables in which photographs are pooled: one row for each eye and visit, and for each participant and visit."""

from dataclasses import replace

from retigraph.catalogue import IMAGES
from retigraph.catalogue.measure import Measure, declare_measures

EYE_RULES = ("mean", "right", "left", "best")  # which eyes a participant's row is computed from
UNPOOLED_UNITS = ("px", "um/px", "id")
UNPOOLED_NAMES = ("width", "height", "corrections", "field_shape")  # these describe the file, not the eye
AVERAGED_MEASURES = tuple(
    measure
    for measure in IMAGES
    if measure.type in (int, float) and measure.unit not in UNPOOLED_UNITS and measure.name not in UNPOOLED_NAMES
)
KEY_COLUMNS = (
    ("dataset", "text", "The dataset within which the subject's identifier means one person"),
    ("subject", "text", "From the metadata"),
    ("visit", "text", "From the metadata"),
)
COUNT_COLUMNS = (
    ("photographs", "count", "Photographs at that visit, without duplicates"),
    ("gradable_photographs", "count", "Those that passed the quality gate"),
)
NO_MEASURES = "the row has no measures"
STRATUM_COLUMNS = (
    ("stratum_photographs", "count", "Gradable photographs of the row's kind and centred_on: its stratum"),
    ("camera", "text", "The cameras of the stratum, separated by commas", "", NO_MEASURES),
    ("kind", "text", "The kind of photograph behind the measures that depend on field or scale", "", NO_MEASURES),
    ("centred_on", "text", "The field of those photographs: disc, macula or other", "", NO_MEASURES),
    ("scale_source", "text", "The sources of the scale behind the values in microns", "", "the stratum has no scale"),
)
# The columns of each pooled table other than the means of AVERAGED_MEASURES.
POOLED_OWN_COLUMNS = {
    "eyes": declare_measures(
        "eyes",
        *KEY_COLUMNS,
        ("eye", "text", "left or right", "", "the eye of the photographs is unknown"),
        *COUNT_COLUMNS,
        *STRATUM_COLUMNS,
    ),
    "participants": declare_measures(
        "participants",
        *KEY_COLUMNS,
        ("eye_rule", "text", "How the eyes were chosen: mean, right, left or best"),
        ("eyes", "text", "The eyes that the row's measures come from"),
        *COUNT_COLUMNS,
        ("left_out", "text", "Why the row has no measures"),
        *STRATUM_COLUMNS,
    ),
}


def declare_mean(measure: Measure, table: str) -> Measure:
    """Return the column of the pooled `table` that holds the mean of an image's `measure`."""
    photographs = "stratum's" if measure.depends_on_field or measure.depends_on_scale else "gradable"
    scope = "of the eye" if table == "eyes" else "of each chosen eye, and then over those eyes"
    return replace(
        measure,
        table=table,
        unit="mean count" if measure.unit == "count" else measure.unit,
        meaning=f"{measure.meaning}. Averaged over the {photographs} photographs {scope}",
        null_when="none of those photographs has it",
    )


POOLED_TABLES = {
    table: (*own_columns, *(declare_mean(measure, table) for measure in AVERAGED_MEASURES))
    for table, own_columns in POOLED_OWN_COLUMNS.items()
}
