"""The tables in which a study's photographs are pooled by eye and by participant."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from retigraph.catalogue.participants import POOLED_TABLES
from retigraph.cohort.study.derive import DerivedStudy, derive_study
from retigraph.cohort.study.pooled_tables import build_eye_rows, build_participant_rows, validate_eye_rule
from retigraph.cohort.study.pooling import MEASURE_NAMES, Photograph
from retigraph.cohort.study.records import ImageId, Values
from retigraph.output.export import Export
from retigraph.output.tables import TableWriter, infer_metadata_types

if TYPE_CHECKING:
    import pandas

    from retigraph.store.database import Database

DESCRIPTION_PROPERTIES = ("gradable", "kind", "centred_on", "camera", "scale_source")  # fields of Photograph
EMPTY_TABLE_WARNING = (
    "the participants table is empty, because no image has a subject; give subjects with `retigraph metadata TABLE` "
    "or `retigraph metadata --name-pattern '{subject}_{eye}'`"
)


@dataclass(frozen=True)
class MeasuredStudy:
    """A study with the measures of its photographs, ready to be pooled."""

    derived: DerivedStudy
    photographs: Mapping[ImageId, Photograph]


def build_measured_study(derived: DerivedStudy, images: Iterable[Mapping[str, Any]]) -> MeasuredStudy:
    """Return `derived` with the measures in `images`, which holds the properties of each image."""
    photographs = {
        (image["dataset"], image["image"]): Photograph(
            **{name: image.get(name) for name in DESCRIPTION_PROPERTIES}, measures=tuple(map(image.get, MEASURE_NAMES))
        )
        for image in images
    }
    return MeasuredStudy(derived, photographs)


def read_measured_studies(database: Database, datasets: Sequence[str]) -> list[MeasuredStudy]:
    """Return the studies that `datasets` belong to, in order of namespace. One without subjects is left out."""
    from retigraph.workflows.study.persistence import list_study_representatives, read_member_datasets, read_study

    studies = []
    for dataset in list_study_representatives(database, datasets):
        if any("subject" in member.get("columns", ()) for member in read_member_datasets(database, dataset)):
            stored = read_study(database, dataset, (*DESCRIPTION_PROPERTIES, *MEASURE_NAMES))
            studies.append(build_measured_study(derive_study(stored.study, stored.images), stored.properties.values()))
    return studies


def list_metadata_columns(studies: Sequence[MeasuredStudy], datasets: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for study in studies for name in study.derived.study.list_columns(datasets)))


def build_pooled_rows(
    table: str, studies: Sequence[MeasuredStudy], datasets: Sequence[str], eye_rule: str
) -> list[Values]:
    """Return the rows of `table`, which is "eyes" or "participants"."""
    rows: list[Values] = []
    for study in studies:
        if table == "eyes":
            rows += build_eye_rows(study.derived, datasets, study.photographs)
        else:
            rows += build_participant_rows(study.derived, datasets, study.photographs, eye_rule)
    return rows


def write_pooled_tables(
    export: Export,
    studies: Sequence[MeasuredStudy],
    datasets: Sequence[str],
    eye_rule: str,
    holds: Collection[str] = (),
) -> None:
    """Write the pooled tables that `export` asks for. `holds` is as for `Export.open_table`."""
    suffix = export.options.table_format
    for table in (name for name in export.options.tables if name in POOLED_TABLES):
        rows = build_pooled_rows(table, studies, datasets, eye_rule)
        types = {measure.name: measure.type for measure in POOLED_TABLES[table]}
        types |= infer_metadata_types(rows, list_metadata_columns(studies, datasets))
        with export.create_file(f"{table}.{suffix}", holds) as file, TableWriter(file, suffix, types) as writer:
            writer.write_rows(rows)


def read_participant_table(database: Database, datasets: Sequence[str], eye_rule: str) -> pandas.DataFrame:
    """Return the contents of participants.csv for `datasets`. Warn, with the reason, if it has no rows."""
    import pandas

    validate_eye_rule(eye_rule)
    studies = read_measured_studies(database, datasets)
    columns = [*(measure.name for measure in POOLED_TABLES["participants"]), *list_metadata_columns(studies, datasets)]
    rows = build_pooled_rows("participants", studies, datasets, eye_rule)
    if not rows:
        warnings.warn(EMPTY_TABLE_WARNING, stacklevel=3)
    return pandas.DataFrame(rows, columns=list(dict.fromkeys(columns)))


def read_unphotographed_participants(
    database: Database, datasets: Sequence[str]
) -> list[tuple[str, str, Mapping[str, object]]]:
    """Return the namespace, identifier and metadata of each participant of `datasets` who has no photograph in them.

    The metadata is that of the participant's first row in participants.csv.
    """
    from retigraph.store import cohort, subjects

    selected = [properties for properties in cohort.read_datasets(database) if properties["name"] in datasets]
    columns = {name for properties in selected for name in properties.get("columns", ())} - {"subject", "visit"}
    participants: dict[tuple[str, str], Mapping[str, object]] = {}
    visits = subjects.read_unphotographed_visits(database, datasets)
    for namespace, subject, visit in sorted(visits, key=lambda row: (row[0], row[1], str(row[2].get("visit")))):
        participants.setdefault((namespace, subject), {name: value for name, value in visit.items() if name in columns})
    return [(namespace, subject, values) for (namespace, subject), values in participants.items()]
