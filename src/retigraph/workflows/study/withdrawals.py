"""Keep the photographs of withdrawn subjects out of a store, and lift a withdrawal."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from retigraph.cohort.study.metadata import Metadata, predict_identities
from retigraph.cohort.study.records import StudyImage
from retigraph.core.errors import InputError
from retigraph.ingest.reading.inputs import Input, compute_checksum, format_path
from retigraph.store import cohort
from retigraph.store.database import Database
from retigraph.store.metadata import run_with_study_lock, write_withdrawals
from retigraph.store.subjects import get_subject_namespace
from retigraph.workflows.study.persistence import read_member_datasets, read_withdrawals


def read_namespace(database: Database, dataset: str) -> str:
    """Return the namespace of `dataset`, or the one that it will have once it is created."""
    members = read_member_datasets(database, dataset)
    return get_subject_namespace(members[0]) if members else dataset


def find_withdrawn_inputs(
    database: Database, dataset: str, inputs: Sequence[Input], metadata: Metadata | None
) -> set[Path]:
    """Return the paths of the `inputs` that are photographs of a subject who has withdrawn from the study.

    An input is recognised by its content, or by the subject that `metadata` gives it. An image that has the same
    content but stayed in the store, since it has another subject, can still be measured again.
    """
    withdrawals = read_withdrawals(database, read_namespace(database, dataset))
    if not withdrawals.entries or not inputs:
        return set()
    images = [StudyImage(dataset, item.name, format_path(item.path)) for item in inputs]
    identities = predict_identities(dataset, images, metadata or Metadata())
    stored_contents = {
        row["image"]: row["content"] for row in cohort.read_image_properties(database, dataset, ["content"])
    }
    paths = set()
    for item in inputs:
        subject = identities[dataset, item.name].subject
        if subject is not None and withdrawals.has_subject(subject):
            paths.add(item.path)
            continue
        with suppress(InputError, OSError):  # measuring reports a file that cannot be read
            content = compute_checksum(item.path)
            if content != stored_contents.get(item.name) and withdrawals.has_photograph(content):
                paths.add(item.path)
    return paths


def reinstate_subject(database: Database, dataset: str, subject: str) -> None:
    """Lift the withdrawal of `subject`, so that their rows and photographs can be loaded again."""

    def lift() -> None:
        namespace = read_namespace(database, dataset)
        withdrawals = read_withdrawals(database, namespace)
        if not withdrawals.has_subject(subject):
            raise InputError(f"subject {subject!r} is not withdrawn from dataset {dataset!r}")
        remaining = list(map(asdict, withdrawals.remove_subject(subject).entries))
        database.transact(lambda run: write_withdrawals(run, namespace, remaining))

    run_with_study_lock(database, lift)
