"""Image frames for tests that need no store."""

import pandas as pd

from retigraph.cohort.statistics.image_frame import ReportedImage, build_image_frame, list_properties

DEFAULTS = dict.fromkeys(list_properties(ReportedImage)) | {
    "dataset": "d",
    "status": "ok",
    "gradable": True,
    "camera": "c",
    "kind": "colour",
    "centred_on": "disc",
    "scale_source": "given",
}


def build_frame(rows):
    """Return an image frame with the properties in each of `rows` over the defaults, and images named by index."""
    properties = pd.DataFrame([DEFAULTS | {"image": str(index)} | row for index, row in enumerate(rows)], dtype=object)
    return build_image_frame(properties, {dataset: dataset for dataset in properties["dataset"]})


def parse_frame(columns, *rows):
    """As `build_frame`, from a string of column names and a tuple per row."""
    return build_frame([dict(zip(columns.split(), row, strict=True)) for row in rows])
