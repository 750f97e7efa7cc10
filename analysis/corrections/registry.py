"""The class of each kind of correction."""

from collections.abc import Mapping
from typing import Any

from retigraph.analysis.corrections.addition_edits import DrawEdit, JoinEdit
from retigraph.analysis.corrections.base import Edit
from retigraph.analysis.corrections.image_edits import (
    CupEdit,
    DiscEdit,
    EyeEdit,
    FoveaEdit,
    GradableEdit,
    OrientationEdit,
)
from retigraph.analysis.corrections.regroup_edit import RegroupEdit
from retigraph.analysis.corrections.segment_edits import (
    BranchLabelEdit,
    DropEdit,
    ExcludeEdit,
    TreeLabelEdit,
    WidthEdit,
)
from retigraph.correction import Correction, CorrectionKind

ORPHANED_KEY = "orphaned"  # wraps the value of a format 1 correction whose graph no longer exists
EDIT_CLASSES: dict[CorrectionKind, type[Edit]] = {
    edit_class.kind: edit_class
    for edit_class in (
        *(TreeLabelEdit, BranchLabelEdit, RegroupEdit, DropEdit, JoinEdit, DrawEdit, WidthEdit, ExcludeEdit),
        *(DiscEdit, CupEdit, FoveaEdit, EyeEdit, OrientationEdit, GradableEdit),
    )
}


def decode_edit(correction: Correction) -> Edit | None:
    """Return the typed value of `correction`, or None if it is orphaned."""
    fields: Mapping[str, Any] = correction.value
    return None if ORPHANED_KEY in fields else EDIT_CLASSES[correction.kind](**fields)
