"""Save the page's edits: in order, each once, and each to the vessel that the grader saw.

A grader does not wait for one edit to be saved before making the next, and each edit renumbers the trees. A request
therefore refers to segments by position, and names the pending request that precedes it.
"""

import logging
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any, Self

from retigraph.analysis.corrections.validation import SegmentError
from retigraph.core.errors import InputError, RetigraphError
from retigraph.correction import CorrectionKind
from retigraph.viewer.references import Reference, resolve_junction, resolve_segment
from retigraph.viewer.session import ImageName, Session
from retigraph.workflows.grading import AfterSavingError, GradedImage, Grading, validate_revision
from retigraph.workflows.result import Result

SEGMENT_NAMES = {"segment": "the selected segment", "other": "the other segment"}  # by argument, for messages
REVIEW_KINDS = ("review", "unreview")
HISTORY_DEPENDENT_KINDS = ("undo", "redo", "review")  # their meaning changes if an earlier edit was rejected

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EditRequest:
    """One edit, as the page sends it."""

    id: str
    previous_id: str | None  # the edit of this image that was still pending when this one was made
    name: ImageName  # as displayed
    revision: int  # that was on the screen
    kind: str  # a CorrectionKind, or undo, redo, review or unreview
    arguments: Mapping[str, Any]
    grader: str
    reason: str
    summary: str

    @classmethod
    def parse(cls, body: object) -> Self:
        match body:
            case {
                "id": str(edit_id),
                "previous_id": str() | None as previous_id,
                "names": {"dataset": str(dataset), "image": str(image)},
                "revision": int(revision),
                "kind": str(kind),
                "arguments": dict(arguments),
                "grader": str(grader),
                "reason": str(reason),
                "summary": str(summary),
            }:
                return cls(
                    edit_id, previous_id, ImageName(dataset, image), revision, kind, arguments, grader, reason, summary
                )
        raise InputError("invalid edit request: a field is missing or has the wrong type; reload the page")


@dataclass(frozen=True)
class EditOutcome:
    """What the next pending edit needs to know of the one before it."""

    revision: int  # that the image should now have
    has_rejection: bool = False  # whether this edit, or a pending one before it, was rejected
    error: InputError | None = None  # why this edit was rejected


@dataclass
class Editor:
    """Saves edits for all of the server's threads."""

    session: Session
    _locks: dict[ImageName, threading.RLock] = field(default_factory=dict, init=False)
    _outcomes: dict[str, EditOutcome] = field(default_factory=dict, init=False)  # by edit id

    def _get_lock(self, name: ImageName) -> threading.RLock:
        return self._locks.setdefault(name, threading.RLock())

    def read_image(self, name: ImageName) -> GradedImage:
        """Read the image with the display `name`, after any edits of it that are being saved."""
        with self._get_lock(name):
            return self.session.grading.read_graded_image(*self.session.get_stored_name(name))

    def save_edit(self, edit: EditRequest) -> None:
        """Save `edit` unless it is saved already. Raise InputError if it cannot mean what it meant on the screen."""
        with self._get_lock(edit.name):
            if edit.id not in self._outcomes:
                self._save_new_edit(edit)
            if error := self._outcomes[edit.id].error:
                raise error

    def save_final_edits(self, edits: Sequence[EditRequest]) -> None:
        """Save the `edits` that were pending when a page closed. Failures can only be logged."""
        with ExitStack() as locks:
            for name in sorted({edit.name for edit in edits}):
                locks.enter_context(self._get_lock(name))
            for edit in edits:
                try:
                    self.save_edit(edit)
                except RetigraphError as error:
                    status = "Saved" if isinstance(error, AfterSavingError) else "Not saved"
                    message = self.session.mask_message(str(error))
                    logger.error("%s: %s, on %s: %s", status, edit.summary, edit.name.image, message)

    def _save_new_edit(self, edit: EditRequest) -> None:
        """Record an outcome, unless the store is unavailable and the page should send `edit` again."""
        previous = EditOutcome(edit.revision)
        if edit.previous_id is not None:
            previous = self._outcomes.get(edit.previous_id, EditOutcome(edit.revision, has_rejection=True))
        saved = EditOutcome(previous.revision + (edit.kind not in REVIEW_KINDS), previous.has_rejection)
        try:
            if previous.has_rejection and edit.kind in HISTORY_DEPENDENT_KINDS:
                raise InputError("an earlier edit of this image was not saved; check the image, and repeat this")
            grading = replace(self.session.grading, request_id=edit.id)
            apply_edit(grading, self.session.get_stored_name(edit.name), previous.revision, edit)
        except InputError as error:
            self._outcomes[edit.id] = EditOutcome(previous.revision, True, error.with_traceback(None))
        except AfterSavingError:
            self._outcomes[edit.id] = saved
            raise
        else:
            self._outcomes[edit.id] = saved


def apply_edit(grading: Grading, name: ImageName, revision: int, edit: EditRequest) -> None:
    """Make `edit` on the image with the stored `name`, which must be at `revision`."""
    if grading.is_request_saved(*name):  # the connection failed after an earlier attempt's commit
        grading.finalize_edit(*name)
        return
    match edit.kind:
        case "undo":
            grading.undo(*name, revision=revision)
        case "redo":
            grading.redo(*name, revision=revision)
        case "review":
            grading.review(*name, revision=revision, grader=edit.grader, reason=edit.reason)
        case "unreview":
            grading.unreview(*name, revision=revision, grader=edit.grader)
        case _:
            apply_correction(grading, name, revision, edit)


def apply_correction(grading: Grading, name: ImageName, revision: int, edit: EditRequest) -> None:
    """Make the correction `edit`. An error refers to segments as the page does."""
    arguments = dict(edit.arguments)
    segment_names: dict[int, str] = {}
    if arguments.keys() & {"arms", *SEGMENT_NAMES}:
        stored = grading.image(*name)
        validate_revision(revision, stored)
        arguments, segment_names = resolve_arguments(stored, edit)
    try:
        grading.correct(*name, edit.kind, revision=revision, grader=edit.grader, reason=edit.reason, **arguments)
    except SegmentError as error:
        raise InputError(error.format_message(lambda segment: segment_names.get(segment, "another segment"))) from None


def resolve_arguments(stored: Result, edit: EditRequest) -> tuple[dict[str, Any], dict[int, str]]:
    """Return the arguments of `Grading.correct` for `edit`, and what the page calls each segment among them."""
    vasculature = stored.build_vasculature()
    arguments = dict(edit.arguments)
    if edit.kind == CorrectionKind.REGROUP:
        arms = [resolve_segment(vasculature, Reference.parse(arm)) for arm in arguments.pop("arms")]
        arguments["junction"] = resolve_junction(vasculature, Reference.parse(arguments["junction"]))
        arguments["groups"] = [[arms[index] for index in group] for group in arguments["groups"]]
        return arguments, {arm: f"arm {letter}" for arm, letter in zip(arms, ascii_uppercase, strict=False)}
    segments = {
        name: resolve_segment(vasculature, Reference.parse(arguments[name]))
        for name in SEGMENT_NAMES
        if name in arguments
    }
    arguments |= segments
    if edit.kind == CorrectionKind.LABEL:
        arguments["tree"] = stored.tables["segments"][arguments.pop("segment")].get("tree")
        if not arguments["tree"]:
            raise InputError("the selected segment is no longer in a tree")
    return arguments, {segment: SEGMENT_NAMES[name] for name, segment in segments.items()}
