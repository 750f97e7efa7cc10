"""A plain model of what a user gave, and of the pooled tables that should follow from it."""

from dataclasses import dataclass, field
from statistics import fmean

from retigraph.cohort.study.pooling import MEASURE_NAMES

COLUMNS = ("age", "sbp", "iop")


@dataclass(eq=False)
class ExpectedImage:
    name: str
    person: int  # whose retina the photograph shows
    location: str
    subject: str | None = None
    visit: str | None = None
    given_eye: str | None = None
    graded_eye: str | None = None
    relabelled_count: int = 0

    @property
    def eye(self):
        return self.graded_eye or self.given_eye


@dataclass
class GivenValue:
    """One cell, for `image` or else for `subject`. A `visit` or `eye` of None means any."""

    column: str
    value: int | None
    image: ExpectedImage | None = None
    subject: str | None = None
    visit: str | None = None
    eye: str | None = None


def get_common_value(*tiers):
    """Return the one value of the first tier that has any; None if it has several."""
    values = next(filter(None, (set(tier) - {None} for tier in tiers)), set())
    return values.pop() if len(values) == 1 else None


def compute_means(rows):
    known = {name: [row[name] for row in rows if row[name] is not None] for name in MEASURE_NAMES}
    return {name: fmean(values) if values else None for name, values in known.items()}


def describe_stratum(rows):
    """All the test's photographs are of one kind, field and camera."""
    labels = ("camera", "kind", "centred_on", "scale_source")
    return {name: get_common_value(row[name] for row in rows) for name in labels} | {"stratum_photographs": len(rows)}


@dataclass
class Model:
    images: dict[str, ExpectedImage] = field(default_factory=dict)
    removed_images: list[ExpectedImage] = field(default_factory=list)
    given: list[GivenValue] = field(default_factory=list)  # oldest first
    withdrawn: dict[str, set[int]] = field(default_factory=dict)  # the people in each withdrawn subject's photographs

    def is_person_withdrawn(self, person):
        return any(person in people for people in self.withdrawn.values())

    def withdraw(self, subject):
        people = {image.person for image in self.images.values() if image.subject == subject}
        self.withdrawn.setdefault(subject, set()).update(people)
        self.images = {
            name: image
            for name, image in self.images.items()
            if not (image.person in people and image.subject in (None, subject))
        }
        self.removed_images = [image for image in self.removed_images if image.subject != subject]
        self.given = [given for given in self.given if given.subject != subject]

    def get_value(self, column, subject, visit, eye, image=None):
        """Return the latest value given for `image`, or for that subject, visit and eye."""
        values = [
            given.value
            for given in self.given
            if given.column == column
            and (
                given.image is image
                if given.image
                else given.subject == subject and given.visit in (None, visit) and given.eye in (None, eye)
            )
        ]
        return values[-1] if values else None

    def get_image_values(self, column, images):
        return [self.get_value(column, image.subject, image.visit, image.eye, image) for image in images]

    def list_visits(self):
        keys = {(item.subject, item.visit) for item in (*self.images.values(), *self.removed_images, *self.given)}
        subjects_with_visits = {subject for subject, visit in keys if visit}
        return [
            (subject, visit) for subject, visit in keys if subject and (visit or subject not in subjects_with_visits)
        ]

    def get_unphotographed_values(self, column, subject, visit, photographed_eyes):
        removed = [image for image in self.removed_images if (image.subject, image.visit) == (subject, visit)]
        rows = [given for given in self.given if given.subject == subject and given.visit in (None, visit)]
        if photographed_eyes:
            eyes = {given.eye for given in rows} - {None, *photographed_eyes}
        else:
            eyes = {given.eye for given in rows} if any(given.visit == visit for given in rows) else set()
        return self.get_image_values(column, removed) + [self.get_value(column, subject, visit, eye) for eye in eyes]

    def build_tables(self, measured):
        """Return the rows of eyes.csv and participants.csv by key. `measured` has the rows of images.csv by name."""
        columns = {given.column for given in self.given}
        eye_rows = {}
        participant_rows = {}
        for subject, visit in self.list_visits():
            images = [image for image in self.images.values() if (image.subject, image.visit) == (subject, visit)]
            counted = [image for image in images if measured[image.name]["duplicate_of"] is None]
            eyes = sorted({image.eye for image in counted})
            for eye in eyes:
                eye_images = [image for image in counted if image.eye == eye]
                metadata = {name: get_common_value(self.get_image_values(name, eye_images)) for name in columns}
                rows = [measured[image.name] for image in eye_images]
                counts = {"photographs": len(rows), "gradable_photographs": len(rows)}
                eye_rows[subject, visit, eye] = counts | describe_stratum(rows) | compute_means(rows) | metadata
            metadata = {
                name: get_common_value(
                    self.get_image_values(name, counted),
                    self.get_image_values(name, images),
                    self.get_unphotographed_values(name, subject, visit, {image.eye for image in images}),
                )
                for name in columns
            }
            participant_rows[subject, visit] = {
                "eye_rule": "mean",
                "eyes": ", ".join(eyes) or None,
                "photographs": len(counted),
                "gradable_photographs": len(counted),
                "left_out": None if counted else "no photograph",
                **describe_stratum([measured[image.name] for image in counted]),
                **compute_means([eye_rows[subject, visit, eye] for eye in eyes]),
                **metadata,
            }
        return eye_rows, participant_rows
