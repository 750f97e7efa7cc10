"""Remember withdrawn subjects and their photographs by salted digests, so that no identifier stays readable."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from retigraph.cohort.study.editing import remove_subjects
from retigraph.cohort.study.identity import resolve_identities
from retigraph.cohort.study.records import ImageId, Study, StudyImage


@dataclass(frozen=True)
class Withdrawal:
    salt: str
    subject_digest: str
    photograph_digests: Sequence[str]  # of the checksum of each photograph's file


def compute_digest(salt: str, text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), key=salt.encode(), digest_size=16).hexdigest()


@dataclass(frozen=True)
class Withdrawals:
    """The withdrawals of one study."""

    entries: Sequence[Withdrawal] = ()

    @cached_property
    def salts(self) -> list[str]:
        """One, unless studies with withdrawals of their own were merged."""
        return sorted({entry.salt for entry in self.entries})

    @cached_property
    def subject_digests(self) -> set[str]:
        return {entry.subject_digest for entry in self.entries}

    @cached_property
    def photograph_digests(self) -> set[str]:
        return {digest for entry in self.entries for digest in entry.photograph_digests}

    def has_subject(self, subject: str) -> bool:
        return any(compute_digest(salt, subject) in self.subject_digests for salt in self.salts)

    def has_photograph(self, checksum: str | None) -> bool:
        return checksum is not None and any(
            compute_digest(salt, checksum) in self.photograph_digests for salt in self.salts
        )

    def add_subject(self, subject: str, checksums: Iterable[str]) -> Withdrawals:
        """Return these withdrawals and that of `subject`, whose photographs have `checksums`."""
        salt = self.salts[0] if self.salts else secrets.token_hex(16)
        photograph_digests = sorted({compute_digest(salt, checksum) for checksum in checksums})
        return Withdrawals([*self.entries, Withdrawal(salt, compute_digest(salt, subject), photograph_digests)])

    def remove_subject(self, subject: str) -> Withdrawals:
        return Withdrawals(
            [entry for entry in self.entries if entry.subject_digest != compute_digest(entry.salt, subject)]
        )


def enforce_withdrawals(
    study: Study, images: Sequence[StudyImage], withdrawals: Withdrawals
) -> tuple[Study, Withdrawals, set[ImageId]]:
    """Remove the withdrawn subjects from `study`.

    Returns
    -------
    study : Study
        Without their rows.
    withdrawals : Withdrawals
        With the checksums of their photographs among `images`.
    image_ids : set
        The images to remove: theirs, and the copies of their photographs that have no subject.
    """
    if not withdrawals.entries:
        return study, withdrawals, set()
    identities = resolve_identities(study, images)
    images_by_subject = defaultdict(list)
    for image in images:
        images_by_subject[identities[image.id].subject].append(image)
    image_ids = set()
    for subject in [subject for subject in images_by_subject if subject and withdrawals.has_subject(subject)]:
        image_ids |= {image.id for image in images_by_subject[subject]}
        checksums = (image.content for image in images_by_subject[subject] if image.content)
        withdrawals = withdrawals.add_subject(subject, checksums)
    image_ids |= {image.id for image in images_by_subject[None] if withdrawals.has_photograph(image.content)}
    return remove_subjects(study, withdrawals.has_subject, image_ids), withdrawals, image_ids
