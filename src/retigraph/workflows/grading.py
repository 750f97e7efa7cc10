"""Correct and review the images of a store."""

import random
import uuid
from collections.abc import Callable, Collection, Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NotRequired, TypedDict

from retigraph.core.errors import InputError, StoreError
from retigraph.record import Review
from retigraph.store import cohort, images, listing, review
from retigraph.store.database import Database, RunStatement
from retigraph.store.review import ClaimStatus, GradingTransaction, QueueState, ReviewRecord
from retigraph.workflows.reanalyse import reanalyse_record
from retigraph.workflows.result import Result

MAX_NOTE_LENGTH = 2000  # characters, of a grader's name or reason
COHORT_INPUTS = ("disc_diameter_px", "gradable", "eye")  # other images' scales and links depend on these


class StaleError(InputError):
    """The image has changed since the grader saw it, so their ids may now refer to other vessels."""


class AfterSavingError(StoreError):
    """The edit is committed, and a later step failed. It must not be repeated."""


class QueuedImage(TypedDict):
    """An image in the review queue. A second grader gets only its name."""

    dataset: str
    image: str
    avr: NotRequired[float | None]
    avr_doubt: NotRequired[float | None]
    corrections: NotRequired[int | None]
    concerns: NotRequired[list[str]]


@dataclass(frozen=True)
class Queue:
    """The number of images that are reviewed, the number that remain, and the next of those."""

    done: int
    remaining: int
    images: list[QueuedImage]


@dataclass(frozen=True)
class GradedImage:
    """An image's result and the state of its grading, read in one transaction."""

    result: Result
    undone_count: int
    reviews: list[ReviewRecord]
    queue_state: QueueState


def get_current_time() -> str:
    """Return the time as ISO 8601 in UTC."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def normalise_note(name: str, text: object) -> str | None:
    """Return the argument `name`, a grader's name or reason, as it is stored: stripped, and None if blank."""
    if text is None:
        return None
    if not isinstance(text, str) or len(text) > MAX_NOTE_LENGTH:
        raise InputError(f"{name} must be text of at most {MAX_NOTE_LENGTH} characters")
    return text.strip().encode(errors="replace").decode() or None


@contextmanager
def report_as_saved(consequence: str) -> Generator[None]:
    """Convert a StoreError after a commit to AfterSavingError. `consequence` says what is left undone."""
    try:
        yield
    except StoreError as error:
        raise AfterSavingError(f"the edit is saved, but {consequence}: {error}") from None


def validate_revision(expected: int | None, result: Result) -> None:
    if expected is not None and expected != result.identity.revision:
        raise StaleError("someone else has changed this image since it was loaded; check it, and repeat the edit")


@dataclass(frozen=True)
class Grading:
    """One grading of a store's images: the first, which sets the store's values, or a second grader's.

    A method's `revision` is that of the result that the grader saw. If the image has changed since, the method
    raises `StaleError` and records nothing.
    """

    database: Database
    is_second: bool = False
    request_id: str | None = None  # if set, a change that was committed with this id is not made again

    def image(self, dataset: str, image: str) -> Result:
        """Return one image's result, with its graph, tables and corrections."""
        return self._read(dataset, image, read_result)

    def correct(
        self,
        dataset: str,
        image: str,
        kind: str,
        *,
        revision: int | None = None,
        grader: str | None = None,
        reason: str | None = None,
        **arguments: Any,
    ) -> Result:
        """Correct an image, and measure it again. Its reviews are then no longer in force.

        Parameters
        ----------
        kind, **arguments
            ``label``: tree, label. ``branch``: segment, label. ``regroup``: junction, groups. ``drop``: segment.
            ``join``: segment, other. ``draw``: points, label, width_px. ``width``: segment, width_px.
            ``exclude``: segment, excluded. ``disc``: x, y, diameter. ``cup``: x, y, diameter; or visible=False.
            ``fovea``: x, y. ``eye``: eye. ``orientation``: upside_down. ``gradable``: gradable.
            Ids are those of the image's current result.
        revision : int, optional
            The revision of the result that the ids come from. The call fails if the image has changed since.
        grader, reason : str, optional
            Recorded with the correction.

        Raises
        ------
        InputError
            If the correction cannot do what was asked. Nothing is recorded.
        StoreError
            If the store fails. If the correction was recorded first, the message begins "the edit is saved".
        """
        from retigraph.workflows.correcting import correct_result

        grader = normalise_note("grader", grader)
        reason = normalise_note("reason", reason)

        def add_correction(transaction: GradingTransaction, stored: Result) -> Result:
            result = correct_result(stored, kind, arguments)
            transaction.add_correction(replace(result.edits[-1], time=get_current_time(), grader=grader, reason=reason))
            return result

        return self._edit(dataset, image, revision, add_correction)

    def undo(self, dataset: str, image: str, *, revision: int | None = None) -> Result:
        """Undo the image's latest correction."""

        def undo_correction(transaction: GradingTransaction, stored: Result) -> Result:
            if not transaction.undo_correction():
                raise InputError("there is no correction to undo")
            return reanalyse_record(stored, edits=stored.edits[:-1])

        return self._edit(dataset, image, revision, undo_correction)

    def redo(self, dataset: str, image: str, *, revision: int | None = None) -> Result:
        """Restore the correction that was undone last, unless another has been made since."""

        def redo_correction(transaction: GradingTransaction, stored: Result) -> Result:
            correction = transaction.redo_correction()
            if correction is None:
                raise InputError("there is no correction to redo")
            return reanalyse_record(stored, edits=[*stored.edits, correction])

        return self._edit(dataset, image, revision, redo_correction)

    def undone(self, dataset: str, image: str) -> int:
        """Return the number of the image's corrections that can be redone."""
        return self._read(dataset, image, GradingTransaction.count_undone)

    def review(
        self, dataset: str, image: str, *, grader: str, reason: str | None = None, revision: int | None = None
    ) -> Result:
        """Record that `grader` accepts the image's current revision, which removes it from the review queue."""
        grader_name = normalise_note("grader", grader)
        reason = normalise_note("reason", reason)
        if grader_name is None:
            raise InputError("a review needs the grader's name")

        def add_review(transaction: GradingTransaction, stored: Result) -> None:
            transaction.add_review(grader_name, get_current_time(), reason, stored.measures.get_number("avr"))

        return self._change_reviews(dataset, image, revision, add_review)

    def unreview(self, dataset: str, image: str, *, revision: int | None = None, grader: str | None = None) -> Result:
        """Withdraw the image's reviews, or only those by `grader`. Their records and its corrections remain."""
        grader = normalise_note("grader", grader)

        def withdraw_reviews(transaction: GradingTransaction, _stored: Result) -> None:
            if not transaction.withdraw_reviews(grader, get_current_time()) and grader:
                raise InputError(f"this revision has no review by {grader}")

        return self._change_reviews(dataset, image, revision, withdraw_reviews)

    def reviews(self, dataset: str, image: str) -> list[ReviewRecord]:
        """Return every review of an image, oldest first, including withdrawn ones and those of other revisions."""
        return self.read_graded_image(dataset, image).reviews

    def review_queue(self, dataset: str | None = None, *, skip: int = 0, limit: int = 50) -> Queue:
        """Return the images that await review: those with a new concern, then by `avr_doubt`, largest first."""
        if dataset is not None:
            self._validate_dataset(dataset)
        image_filter = listing.ImageFilter(dataset or "", is_second=self.is_second)
        progress = listing.count_progress(self.database, image_filter)
        rows = listing.read_queue_page(self.database, image_filter, skip, limit)
        return Queue(progress.done, progress.remaining, list(map(self._describe_queued_image, rows)))

    def sample_for_regrading(self, dataset: str, size: int, seed: int = 0) -> list[str]:
        """Draw reviewed images at random for a second grader until the sample has `size`, and return all its names."""
        self._validate_dataset(dataset)
        candidates = review.read_sample_candidates(self.database, dataset)
        if not 0 < size <= len(candidates):
            raise InputError(f"a sample is drawn from the reviewed images, of which {dataset!r} has {len(candidates)}")
        sampled = [candidate.image for candidate in candidates if candidate.is_sampled]
        unsampled = [candidate.image for candidate in candidates if not candidate.is_sampled]
        drawn = random.Random(seed).sample(unsampled, max(0, size - len(sampled)))
        review.add_to_sample(self.database, dataset, drawn)
        return sorted(sampled + drawn)

    def second_grading(self) -> Grading:
        """Return the second grader's view of the sample: the automatic results, without the first grader's work.

        It has the same grading methods, and none of them changes the store's values.
        """
        return Grading(self.database, is_second=True)

    def list_regraded_images(self, dataset: str) -> list[str]:
        """Return the names of the images of `dataset` for which both gradings have a review in force."""
        candidates = review.read_sample_candidates(self.database, dataset)
        return [candidate.image for candidate in candidates if candidate.is_regraded]

    def read_graded_image(self, dataset: str, image: str) -> GradedImage:
        """Return an image's result together with the state of its grading."""

        def read_all(transaction: GradingTransaction) -> GradedImage:
            return GradedImage(
                result=read_result(transaction),
                undone_count=transaction.count_undone(),
                reviews=transaction.read_reviews(),
                queue_state=transaction.read_queue_state(),
            )

        return self._read(dataset, image, read_all)

    def is_request_saved(self, dataset: str, image: str) -> bool:
        """Return whether a change of the image has been committed with this grading's `request_id`."""
        return self._read(dataset, image, GradingTransaction.is_request_saved)

    def claim_image(self, dataset: str, image: str, grader: str) -> ClaimStatus:
        """Keep an image out of other graders' queues for `review.CLAIM_DURATION_SECONDS`, or renew that claim."""
        grader = normalise_note("grader", grader) or ""
        return self._write(dataset, image, lambda transaction: transaction.claim_image(grader))

    def finalize_edit(self, dataset: str, image: str, changed_names: Collection[str] = COHORT_INPUTS) -> None:
        """Update the scales, metadata and links that depend on an edit of `image` that changed `changed_names`."""
        from retigraph.workflows.study.finalize import finalize_dataset, finalize_image
        from retigraph.workflows.study.link import preserve_links

        if self.is_second:
            return
        consequence = "its camera's microns and its links may be out of date until `analyze` and `link`"
        with report_as_saved(consequence), preserve_links(self.database, dataset, image):
            if "eye" in changed_names:  # it now takes the other eye's metadata
                finalize_dataset(self.database, dataset)
            elif changed_names:
                finalize_image(self.database, dataset, image)

    def _validate_dataset(self, dataset: str) -> None:
        if dataset not in cohort.read_dataset_names(self.database):
            raise InputError(f"there is no dataset {dataset!r}")

    def _describe_queued_image(self, row: listing.ListedImage) -> QueuedImage:
        names = QueuedImage(dataset=row.dataset, image=row.image)
        if self.is_second:
            return names
        return {
            **names,
            "avr": row.avr,
            "avr_doubt": row.avr_doubt,
            "corrections": row.corrections,
            "concerns": row.concerns,
        }

    def _read[Value](self, dataset: str, image: str, read: Callable[[GradingTransaction], Value]) -> Value:
        def execute(run: RunStatement) -> Value:
            return read(GradingTransaction(run, dataset, image, self.is_second, self.request_id or ""))

        return self.database.transact(execute, write=False)

    def _write[Value](self, dataset: str, image: str, write: Callable[[GradingTransaction], Value]) -> Value:
        """Call `write` under the image's lock. The driver repeats it if the connection fails, even after the commit."""
        request_id = self.request_id or uuid.uuid4().hex

        def execute(run: RunStatement) -> Value:
            images.lock_image(run, dataset, image)
            return write(GradingTransaction(run, dataset, image, self.is_second, request_id))

        return self.database.transact(execute)

    def _change_reviews(
        self, dataset: str, image: str, revision: int | None, change: Callable[[GradingTransaction, Result], None]
    ) -> Result:
        def write(transaction: GradingTransaction) -> Result:
            stored = read_result(transaction)
            if transaction.is_request_saved():
                return stored
            validate_revision(revision, stored)
            change(transaction, stored)
            return read_result(transaction)

        return self._write(dataset, image, write)

    def _edit(
        self, dataset: str, image: str, revision: int | None, change: Callable[[GradingTransaction, Result], Result]
    ) -> Result:
        """Change an image's corrections and write its new result in one transaction, then update its cohort."""

        def write(transaction: GradingTransaction) -> set[str]:
            """Return the names of the values that may have changed and that the cohort depends on."""
            if transaction.is_request_saved():
                return set(COHORT_INPUTS)
            stored = read_result(transaction)
            validate_revision(revision, stored)
            if stored.verdict.status != "ok":
                raise InputError(
                    f"this image cannot be corrected: {stored.verdict.reason or 'it has not been analysed'}"
                )
            result = change(transaction, stored)
            transaction.finish_edit()
            if not self.is_second:
                images.write_analysis(transaction.run, dataset, result)
            changed = {name for name in COHORT_INPUTS if stored[name] != result[name]}
            return changed | {"duplicate_of"} if stored.identity.duplicate_of else changed

        self.finalize_edit(dataset, image, self._write(dataset, image, write))
        with report_as_saved("the image cannot be read again"):
            return self.image(dataset, image)


def read_result(transaction: GradingTransaction) -> Result:
    """Return the image's result in the transaction's grading. A second grading's is computed, not stored."""
    stored = Result.from_record(images.read_record(transaction.run, transaction.dataset, transaction.image))
    if not transaction.is_second:
        return stored
    second = transaction.read_second_grading()
    if second is None:
        raise InputError("this image is not in the second grader's sample")
    identity = replace(stored.identity, revision=second.revision)
    second_review = Review(second.reviewed_by, second.reviewed_at, second.review_reason)
    return reanalyse_record(replace(stored, identity=identity, review=second_review), edits=second.corrections)
