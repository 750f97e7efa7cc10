"""The statistics and pictures that a report shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from retigraph.cohort.statistics.agreement import Agreement
from retigraph.cohort.statistics.association import Association, Model
from retigraph.cohort.statistics.audit import AuditSection
from retigraph.cohort.statistics.participant_flow import ParticipantFlow
from retigraph.cohort.statistics.pooling import Distribution
from retigraph.cohort.statistics.summary import ExampleImage


@dataclass(frozen=True)
class FittedModel:
    model: Model
    associations: Sequence[Association]


@dataclass(frozen=True)
class ExampleFigure:
    example: ExampleImage
    jpeg: bytes


@dataclass(frozen=True)
class ReportContent:
    """The input of `render_report`.

    Attributes
    ----------
    by : str
        The column that defines the groups, and the exposure of the model.
    images : pandas.DataFrame
        An image frame of `ReportedImage`, without duplicates, which the methods paragraph describes.
    outdated_count : int
        Images that another release or model measured.
    fit : FittedModel or str
        Text says why no model could be built.
    """

    by: str
    images: pd.DataFrame
    outdated_count: int
    flow: ParticipantFlow
    photograph_counts: pd.DataFrame
    exclusions: pd.DataFrame
    table_one: pd.DataFrame
    fit: FittedModel | str
    distributions: Sequence[Distribution]
    agreement: Agreement | None
    audit: Sequence[AuditSection]
    atlas_png: bytes | None
    figures: Sequence[ExampleFigure]
