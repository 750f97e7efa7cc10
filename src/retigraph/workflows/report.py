"""Read from the store, and compute, everything that a report shows."""

import io
from collections.abc import Sequence

import pandas as pd

from retigraph.cohort.atlas import ImageMap, average_maps
from retigraph.cohort.statistics.agreement import compute_agreement
from retigraph.cohort.statistics.association import build_model, estimate_associations
from retigraph.cohort.statistics.audit import audit_cohort
from retigraph.cohort.statistics.balance import audit_balance
from retigraph.cohort.statistics.characteristics import build_table_one
from retigraph.cohort.statistics.grouping import Grouping, index_groups
from retigraph.cohort.statistics.image_frame import MAIN_MEASURES, NUMERIC_MEASURES, ReportedImage
from retigraph.cohort.statistics.participant_flow import compute_participant_flow
from retigraph.cohort.statistics.pooling import compute_distributions
from retigraph.cohort.statistics.summary import (
    count_exclusions,
    count_photographs,
    sample_atlas_images,
    select_examples,
)
from retigraph.cohort.statistics.variables import VariableSpecification
from retigraph.core.errors import InputError
from retigraph.output import pictures
from retigraph.output.atlas import draw_atlas
from retigraph.record import Provenance
from retigraph.report.content import ExampleFigure, FittedModel, ReportContent
from retigraph.report.formatting import MEASURE_LABELS
from retigraph.store.atlas import read_atlas_maps
from retigraph.store.database import Database
from retigraph.workflows import provenance
from retigraph.workflows.agreement import read_paired_gradings
from retigraph.workflows.grading import Grading
from retigraph.workflows.statistics import Cohort, CohortReader
from retigraph.workflows.study.participants import read_unphotographed_participants

MAX_CHARACTERISTIC_COUNT = 30  # metadata columns that the tables of participants describe
EXAMPLE_WIDTH_PX = 560
ATLAS_DPI = 100


def read_unphotographed(database: Database, datasets: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """Return `columns` of the metadata, with a row for each participant who has no photograph in `datasets`."""
    participants = read_unphotographed_participants(database, datasets)
    rows = [[metadata.get(name) for name in columns] for _, _, metadata in participants]
    return pd.DataFrame(rows, columns=list(columns), dtype=object)


def fit_exposure(
    stored: Cohort, exposure: VariableSpecification, covariates: Sequence[VariableSpecification]
) -> FittedModel | str:
    """Return the associations of the main measures with `exposure`, or why its column cannot be an exposure."""
    images = stored.distinct_images.query("gradable")
    try:
        model = build_model(images, stored.columns, exposure, covariates)
    except InputError as error:
        return str(error)
    return FittedModel(model, estimate_associations(images, model, MAIN_MEASURES))


def count_outdated(images: pd.DataFrame) -> int:
    """Count the analysed images whose version or model is not the installed one."""
    current = provenance.stamp_ingest(Provenance())
    is_outdated = (images["version"] != current.version) | (images["model"] != current.model)
    return int((is_outdated & (images["status"] == "ok")).sum())


def render_figures(grading: Grading, images: pd.DataFrame) -> list[ExampleFigure]:
    figures = []
    for example in select_examples(images):
        pixels = pictures.render_centrelines(grading.image(example.dataset, example.image), EXAMPLE_WIDTH_PX)
        figures.append(ExampleFigure(example, pictures.encode_image(pixels, ".jpg")))
    return figures


def render_atlas(database: Database, images: pd.DataFrame, grouping: Grouping) -> bytes | None:
    """Draw the vessel density of a sample of `images` as a PNG: by group if there are two groups, else as one."""
    sample = sample_atlas_images(images[grouping.is_counted])
    maps = (
        ImageMap(dataset, name, encoded, disc_diameter_px=None, um_per_px=None)
        for dataset in sample["dataset"].unique()
        for name, encoded in read_atlas_maps(database, dataset, sample.loc[sample["dataset"] == dataset, "image"])
    )
    groups = index_groups(sample, grouping.labels[sample.index])
    atlas = average_maps(maps, "density", groups if len(set(groups.values())) == 2 else None)
    if atlas is None:
        return None
    buffer = io.BytesIO()
    draw_atlas(atlas).savefig(buffer, format="png", dpi=ATLAS_DPI)
    return buffer.getvalue()


def collect_report(grading: Grading, datasets: Sequence[str], by: str, adjust: Sequence[str] = ()) -> ReportContent:
    """Compute the report on `datasets`, with groups and exposure `by`, and the further covariates `adjust`."""
    database = grading.database
    reader = CohortReader.from_datasets(database, datasets)
    exposure, *covariates = map(reader.parse_variable, (by, *adjust))
    characteristics = reader.metadata_columns[:MAX_CHARACTERISTIC_COUNT]
    measures = [NUMERIC_MEASURES[name] for name in MEASURE_LABELS]
    columns = [*characteristics, *(variable.column for variable in (exposure, *covariates))]
    stored = reader.read_cohort(ReportedImage, columns, measures)
    images = stored.distinct_images
    metadata = stored.columns[characteristics]
    grouping = stored.group_images(exposure.column)
    pairs = read_paired_gradings(grading, datasets)
    return ReportContent(
        by=exposure.column,
        images=images,
        outdated_count=count_outdated(images),
        flow=compute_participant_flow(
            stored.images, metadata, read_unphotographed(database, datasets, characteristics)
        ),
        photograph_counts=count_photographs(stored.images),
        exclusions=count_exclusions(images),
        table_one=build_table_one(images, metadata.loc[images.index], grouping),
        fit=fit_exposure(stored, exposure, covariates),
        distributions=compute_distributions(images, grouping, measures),
        agreement=compute_agreement(pairs) if pairs else None,
        audit=audit_balance(images, grouping) + audit_cohort(stored.images),
        atlas_png=render_atlas(database, images, grouping),
        figures=render_figures(grading, images),
    )
