import itertools

import pytest

from tests.quick import use_fast_pipeline  # noqa: F401

DATASET_NUMBERS = itertools.count()


class Study:
    """A directory of photographs, and a dataset that no other test uses."""

    def __init__(self, cli, db, store, directory):
        self.cli = cli
        self.db = db
        self.store = store
        self.directory = directory
        self.name = f"study {next(DATASET_NUMBERS)}"
        self.photos = directory / "photos"

    def run_command(self, *arguments):
        return self.cli(*arguments, "--dataset", self.name, "--db", self.db)

    def run_photographs(self, *options):
        return self.run_command("run", self.photos, *options)

    def add_metadata(self, text):
        (self.directory / "people.csv").write_text(text)
        assert self.run_command("metadata", self.directory / "people.csv").exit_code == 0

    def correct(self, image, kind, **arguments):
        return self.store.correct(self.name, image, kind, **arguments)

    def __getitem__(self, image):
        return self.store.image(self.name, image)

    def read_column(self, name):
        """Return the property `name` of each image, by the image's name."""
        cypher = "MATCH (i:Image {dataset: $dataset}) RETURN i.image, i[$name]"
        return dict(list(self.store.stream(cypher, {"dataset": self.name, "name": name}))[1:])


@pytest.fixture
def study(cli, db, store, tmp_path):
    new_study = Study(cli, db, store, tmp_path)
    yield new_study
    new_study.run_command("remove", "--yes")
