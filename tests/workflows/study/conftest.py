import itertools
from functools import partial

import pytest

from retigraph.record import Record
from retigraph.store import cohort, images
from retigraph.workflows.study.finalize import finalize_dataset

DATASET_NUMBERS = itertools.count()


class StoredDataset:
    """A dataset of its own in the shared store. Tables are written with a space between rows."""

    def __init__(self, cli, db, store, directory):
        self.name = f"stored study {next(DATASET_NUMBERS)}"
        self.cli = cli
        self.db = db
        self.store = store
        self.directory = directory / self.name
        self.directory.mkdir()
        cohort.add_dataset(store.database, self.name)

    def run_command(self, *arguments):
        return self.cli(*arguments, "--dataset", self.name, "--db", self.db)

    def add_records(self, **records):
        for name, record in records.items():
            named = record.with_properties(
                {"image": name, "path": f"/{name}", "content": record.identity.content or name}
            )
            self.store.database.transact(partial(images.write_image, dataset=self.name, result=named))

    def add_images(self, *names, **properties):
        """Store analysed images that have no graph."""
        record = Record.from_properties({"status": "ok", "gradable": True, "width": 900, "height": 900} | properties)
        self.add_records(**dict.fromkeys(names, record))
        finalize_dataset(self.store.database, self.name)

    def write_table(self, text):
        path = self.directory / "table.csv"
        path.write_text(text.replace(" ", "\n"))
        return path

    def apply_table(self, text, *options):
        result = self.run_command("metadata", self.write_table(text), *options)
        assert result.exit_code == 0, result.output
        return result

    def query_rows(self, cypher):
        return [list(row.values()) for row in self.store.database.read(cypher, dataset=self.name)]

    def get_image_values(self, name):
        return dict(self.query_rows(f"MATCH (i:Image {{dataset: $dataset}}) RETURN i.image, i.{name}"))


@pytest.fixture
def create_dataset(cli, db, store, tmp_path):
    created = []

    def create():
        created.append(StoredDataset(cli, db, store, tmp_path))
        return created[-1]

    yield create
    for dataset in created:
        dataset.run_command("remove", "--yes")


@pytest.fixture
def dataset(create_dataset):
    return create_dataset()
