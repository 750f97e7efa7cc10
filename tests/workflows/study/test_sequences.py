"""Random sequences of commands, checked after each step against a plain model of what was given."""

import hashlib
import random
import shutil
from pathlib import PurePosixPath

import pytest
from pyarrow import csv

import retigraph
from tests.quick import use_fast_pipeline, write_photograph  # noqa: F401
from tests.workflows.study.interruptions import kill_after_writes
from tests.workflows.study.model import COLUMNS, ExpectedImage, GivenValue, Model

PERSON_COUNT = 5
STEP_COUNT = 50
LOCATIONS = ("a", "b", "c", "old/a", "old/b")
EYES = ("left", "right")
WRITES_TO_COMMIT = 2  # a change takes the study lock, and then commits
STORED_IMAGES = """MATCH (i:Image {dataset: $dataset})
    RETURN i.image, i.content, i.path, i.method, [(s)-[:PHOTOGRAPHED_IN]->(i) | s.id][0],
        COUNT { (i)-[:HAS_TREE]->({corrected: true}) }, i.duplicate"""


def read_csv(path):
    return csv.read_csv(path, convert_options=csv.ConvertOptions(strings_can_be_null=True)).to_pylist()


class SimulatedUser:
    """Runs commands on `dataset`, and applies each to the model."""

    def __init__(self, dataset, seed):
        self.dataset = dataset
        self.random = random.Random(seed)
        self.model = Model()
        self.files = {}  # the person whose photograph is at each location
        self.contents = {}  # the checksum of each person's photograph
        self.method = "dominant-sets"

    def get_path(self, location):
        return self.dataset.directory / "photos" / f"{location}.png"

    def choose_image(self):
        return self.model.images[self.random.choice(sorted(self.model.images))]

    def run_killable(self, *arguments):
        """Run a command, which is killed two times in five. Return whether its change was committed."""
        write_count = self.random.choice([1, 2, 3, 4, *[1000] * 6])
        with kill_after_writes(write_count):
            result = self.dataset.run_command(*arguments)
            assert result.exit_code == 0, result.output
        retigraph.connect(self.dataset.db).close()
        return write_count >= WRITES_TO_COMMIT

    def save_photograph(self):
        location = self.random.choice(LOCATIONS)
        person = self.random.randrange(PERSON_COUNT)
        self.contents[person] = hashlib.sha256(
            write_photograph(self.get_path(location), person).read_bytes()
        ).hexdigest()
        self.files[location] = person

    def move_file(self):
        source = self.random.choice(sorted(self.files))
        target = self.random.choice(LOCATIONS)
        self.get_path(target).parent.mkdir(exist_ok=True)
        shutil.move(self.get_path(source), self.get_path(target))
        self.files[target] = self.files.pop(source)

    def recognise_files(self):
        """Let each image follow its photograph. Return the files and the images that are left over."""
        new_files = dict(sorted(self.files.items()))
        unmatched = dict(sorted(self.model.images.items()))
        criteria = (
            lambda location, image: image.location == location,
            lambda location, image: image.name == location,
            lambda location, image: image.location[-1] == location[-1],
            lambda location, image: True,
        )
        for criterion in criteria:
            for location, person in list(new_files.items()):
                matches = (
                    image for image in unmatched.values() if image.person == person and criterion(location, image)
                )
                if image := next(matches, None):
                    unmatched.pop(image.name).location = location
                    del new_files[location]
        return new_files, unmatched

    def load_photographs(self, replace=False):
        """A new file is stored if its name is free or `replace` is set, unless its person has withdrawn."""
        images = self.model.images
        new_files, unmatched = self.recognise_files()
        names_by_location = {image.location: name for name, image in unmatched.items()}
        taken_names = images.keys() - unmatched.keys()
        is_refused = False
        for location, person in new_files.items():
            name = names_by_location.get(location, location) if replace else location
            if self.model.is_person_withdrawn(person):
                pass
            elif name not in images:
                images[name] = ExpectedImage(name, person, location)
            elif replace and name not in taken_names:
                vars(images[name]).update(person=person, location=location, graded_eye=None, relabelled_count=0)
            else:
                is_refused |= images[name].person != person
            taken_names.add(name)
        result = self.dataset.run_command("run", self.dataset.directory / "photos", *["--replace"] * replace)
        assert result.exit_code == is_refused, result.output

    def replace_photographs(self):
        self.load_photographs(replace=True)

    def assign_image(self):
        image = self.choose_image()
        subject, visit, eye = (self.random.choice(options) for options in ("xyz", ("V1", "V2"), EYES))
        table = self.dataset.write_table(f"image,subject,visit,eye {image.name},{subject},{visit},{eye}")
        if not self.run_killable("metadata", table) or (subject in self.model.withdrawn and image.subject):
            return
        vars(image).update(subject=subject, visit=visit, given_eye=eye)
        if subject in self.model.withdrawn:
            self.model.withdraw(subject)
        # The new row replaces the same row for a removed image of that file name.
        self.model.removed_images = [
            removed
            for removed in self.model.removed_images
            if (PurePosixPath(removed.name).name, removed.subject, removed.visit) != (image.name[-1], subject, visit)
            or any(given.image is removed for given in self.model.given)
        ]

    def give_value(self):
        """Give one column for an image, or for its subject and for one who has no photograph."""
        image = self.choose_image()
        column = self.random.choice(COLUMNS)
        value, other_value = (self.random.choice([None, *range(10, 15)]) for _ in range(2))
        key_names = self.random.choice([(), ("visit",), ("eye",), ("visit", "eye")])
        if image.subject is None or self.random.random() < 0.25:
            text = f"image,{column} {image.name},{value or ''}"
            given = [GivenValue(column, value, image)]
        else:
            key = {name: getattr(image, name) for name in ("subject", *key_names)}
            other_key = {name: {"subject": "w", "visit": "V1", "eye": "left"}[name] for name in key}
            text = f"{','.join(key)},{column} {','.join(key.values())},{value or ''} "
            text += f"{','.join(other_key.values())},{other_value or ''}"
            given = [GivenValue(column, value, **key), GivenValue(column, other_value, **other_key)]
        if self.run_killable("metadata", self.dataset.write_table(text)):
            self.model.given += given

    def relabel_tree(self):
        image = self.choose_image()
        trees = self.dataset.store.image(self.dataset.name, image.name).tables["trees"]
        tree = next(tree for tree in trees if not tree["corrected"])
        label = "vein" if tree["label"] == "artery" else "artery"
        self.dataset.store.correct(self.dataset.name, image.name, "label", tree=tree["id"], label=label)
        image.relabelled_count += 1

    def correct_eye(self):
        image = self.choose_image()
        image.graded_eye = "left" if self.dataset.get_image_values("eye")[image.name] == "right" else "right"
        self.dataset.store.correct(self.dataset.name, image.name, "eye", eye=image.graded_eye)

    def analyze_dataset(self):
        method = self.random.choice([None, "dominant-sets", "zhao2019"])
        assert self.dataset.run_command("analyze", *(["--method", method] if method else [])).exit_code == 0
        self.method = method or self.method

    def remove_image(self):
        image = self.choose_image()
        if self.run_killable("remove", "--image", image.name, "--yes"):
            image.graded_eye = None
            self.model.removed_images.append(self.model.images.pop(image.name))

    def withdraw_subject(self):
        subject = self.choose_image().subject
        if subject and self.run_killable("remove", "--subject", subject, "--yes"):
            self.model.withdraw(subject)

    def reinstate_subject(self):
        subject = self.random.choice(sorted(self.model.withdrawn))
        assert self.dataset.run_command("reinstate", subject).exit_code == 0
        del self.model.withdrawn[subject]

    def run_step(self):
        actions = [self.save_photograph] * 3
        if self.files:
            actions += [self.move_file, *[self.load_photographs] * 3, self.replace_photographs]
        if self.model.images:
            actions += [self.assign_image, self.give_value] * 5
            actions += [
                self.relabel_tree,
                self.correct_eye,
                self.analyze_dataset,
                self.remove_image,
                self.withdraw_subject,
            ]
        if self.model.withdrawn:
            actions.append(self.reinstate_subject)
        action = self.random.choice(actions)
        action()
        self.method = self.method if self.model.images else "dominant-sets"
        return action

    def check_images(self):
        rows = self.dataset.query_rows(STORED_IMAGES)
        assert {name: values for name, *values, _ in rows} == {
            name: [
                self.contents[image.person],
                self.get_path(image.location).as_posix(),
                self.method,
                image.subject,
                image.relabelled_count,
            ]
            for name, image in self.model.images.items()
        }
        assert sorted(row[1] for row in rows if not row[-1]) == sorted({row[1] for row in rows})

    def check_pooled_tables(self):
        directory = self.dataset.directory / "export"
        options = (f"--table={name}" for name in ("images", "eyes", "participants"))
        assert self.dataset.run_command("export", directory, *options).exit_code == 0
        measured = {row["image"]: row for row in read_csv(directory / "images.csv")}
        for name, image in self.model.images.items():
            for column in COLUMNS:
                assert [measured[name].get(column)] == self.model.get_image_values(column, [image])
        keys = {"eyes": ("subject", "visit", "eye"), "participants": ("subject", "visit")}
        for (table, key_names), expected in zip(keys.items(), self.model.build_tables(measured), strict=True):
            rows = read_csv(directory / f"{table}.csv")
            actual = {tuple(map(row.pop, key_names)): row for row in rows}
            assert len(actual) == len(rows)
            assert actual.keys() == expected.keys()
            for key, row in actual.items():
                expected_row = dict.fromkeys(COLUMNS) | {"dataset": self.dataset.name} | expected[key]
                assert dict.fromkeys(COLUMNS) | row == pytest.approx(expected_row), key


@pytest.mark.parametrize("seed", range(2))
def test_store_and_pooled_tables_match_the_model(dataset, seed):
    user = SimulatedUser(dataset, seed)
    history = []
    for _ in range(STEP_COUNT):
        history.append(user.run_step().__name__)
        print(history[-1])
        if history[-1] not in ("save_photograph", "move_file"):
            user.check_images()
            user.check_pooled_tables()
    assert {"load_photographs", "assign_image", "give_value"} <= set(history)
