"""Write cohorts to a store without measuring photographs."""

from functools import partial

from retigraph.record import Record
from retigraph.store import cohort, images
from retigraph.workflows.study.finalize import finalize_dataset

DEFAULTS = {
    "status": "ok",
    "gradable": True,
    "quality": 0.9,
    "kind": "colour",
    "centred_on": "disc",
    "standard_field": True,
    "width": 1111,
    "height": 1111,
    "disc_diameter_px": 150.0,
}


def write_records(store, dataset, records):
    """Write `records` as a new dataset, and derive its cameras, scales and duplicates."""
    cohort.add_dataset(store.database, dataset)

    def write(run, record):
        images.write_image(run, dataset, record)

    for record in records:
        store.database.transact(partial(write, record=record))
    finalize_dataset(store.database, dataset)


def write_table(store, cli, db, directory, dataset, table, metadata_columns):
    """Store an image with no graph per row of `table`. `metadata_columns` are given through `retigraph metadata`."""
    table = table.assign(image=[f"{index:03}" for index in range(len(table))])
    records = [
        Record.from_properties(DEFAULTS | {"path": row["image"], "content": f"{dataset}/{row['image']}"} | row)
        for row in table.drop(columns=metadata_columns).to_dict("records")
    ]
    write_records(store, dataset, records)
    path = directory / f"{dataset}.csv"
    table[["image", *metadata_columns]].to_csv(path, index=False)
    result = cli("metadata", path, "--dataset", dataset, "--db", db)
    assert result.exit_code == 0, result.stderr
