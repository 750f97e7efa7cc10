"""The analysis stage: from a vessel graph to labelled trees and all their measures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from retigraph.analysis.corrections import apply_corrections, build_corrected_vasculature
from retigraph.analysis.labelling import label_trees
from retigraph.analysis.measures.calibre.field import measure_field
from retigraph.analysis.measures.orientation import Orientation, estimate_orientation, measure_landmarks
from retigraph.analysis.measures.summary import split_missing_values
from retigraph.analysis.measures.tables import measure_vasculature
from retigraph.analysis.quality.gate import StoredVerdict, get_kind, grade_photograph, null_unsupported
from retigraph.analysis.rasterise import LabelMaps, rasterise_labels
from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.review import REJECTED_REASON
from retigraph.core.arrays import Ints, Table
from retigraph.core.laterality import resolve_eye
from retigraph.core.options import DEFAULT_METHOD
from retigraph.correction import Correction
from retigraph.graph import VesselGraph
from retigraph.record import MeasureValue, Record


@dataclass(frozen=True)
class Analysis:
    """The result of analysing one graph.

    Attributes
    ----------
    label : ndarray of shape (segment_count,)
        UNKNOWN, ARTERY or VEIN.
    tables : dict
        The columns of each of the catalogue's `PARTS`.
    image : dict
        The image's values by name, with None for null.
    missing_reasons : dict
        The reason for each null in `image`, by name.
    corrections : sequence of Correction
        The corrections that were given, each marked with whether it applies to this graph.
    atlas_map : bytes or None
        The image's contribution to an atlas, in the format of `core.atlas_map`.
    """

    vasculature: Vasculature
    method: str
    forest: Forest
    label: Ints
    tables: dict[str, Table]
    image: dict[str, MeasureValue]
    missing_reasons: dict[str, str]
    corrections: Sequence[Correction] = ()
    atlas_map: bytes | None = None

    def rasterise_labels(self) -> LabelMaps:
        """Return each pixel's class and tree."""
        return rasterise_labels(self.vasculature, self.forest.tree + 1, self.label, self.method)


def analyse_graph(
    graph: VesselGraph,
    method: str = DEFAULT_METHOD,
    corrections: Sequence[Correction] = (),
    known_eye: str | None = None,
    stored: StoredVerdict | None = None,
) -> Analysis:
    """Apply `corrections` to `graph`, build and label its trees by `method`, and measure them.

    Parameters
    ----------
    known_eye : {"left", "right"}, optional
        The eye according to the metadata or DICOM. It determines which way up the photograph is.
    stored : StoredVerdict, optional
        The image's earlier verdict and eye. They are used only for a graph of release 0.1.
    """
    corrected = apply_corrections(graph, corrections)
    vasculature = apply_known_eye(corrected.vessels, known_eye)
    labelling = label_trees(vasculature, method, corrected.rules)
    orientation = estimate_orientation(vasculature)
    measures = measure_vasculature(vasculature, labelling, orientation)
    landmarks = measure_landmarks(vasculature, orientation, stored.detected_eye if stored else None)
    values = null_unsupported(vasculature, landmarks | measure_field(vasculature) | measures.values)
    image, missing_reasons = split_missing_values(values)
    image |= describe_photograph(vasculature, corrected.gradable, stored) | corrected.values | {"method": method}
    if "detected_eye" in missing_reasons:
        missing_reasons["eye"] = missing_reasons["detected_eye"]
    return Analysis(
        vasculature=vasculature,
        method=method,
        forest=labelling.forest,
        label=labelling.label,
        tables=measures.tables,
        image=image,
        missing_reasons=missing_reasons,
        corrections=corrected.corrections,
        atlas_map=measures.atlas_map,
    )


def apply_known_eye(vasculature: Vasculature, known_eye: str | None) -> Vasculature:
    """Return `vasculature` with `known_eye` as its eye, unless a grader has set one."""
    return replace(vasculature, eye=resolve_eye(graded=vasculature.eye, metadata=known_eye))


def orient_record(record: Record) -> tuple[Vasculature, Orientation]:
    """Return the corrected graph of `record` and its orientation, as its analysis determined them."""
    vasculature = apply_known_eye(build_corrected_vasculature(record), record.acquisition.stated_eye)
    return vasculature, estimate_orientation(vasculature)


def describe_photograph(
    vasculature: Vasculature, graded_gradable: bool | None, stored: StoredVerdict | None
) -> dict[str, MeasureValue]:
    """Return the photograph's verdict, kind and size. A grader's `graded_gradable` overrides the quality gate."""
    scene = vasculature.graph.scene
    quality, reason = grade_photograph(vasculature, stored)
    if graded_gradable is not None:
        reason = None if graded_gradable else REJECTED_REASON
    return {
        "status": "ok",
        "quality": quality,
        "gradable": reason is None,
        "reason": reason,
        "kind": get_kind(vasculature).value,
        "width": scene.width,
        "height": scene.height,
        "masks": ", ".join(scene.given) or None,
    }
