"""`measure`, `run`, and `ingest` then `analyze` give the same tables from the same metadata."""

import pandas as pd

from tests.quick import use_fast_pipeline, write_photograph  # noqa: F401

TABLE = "subject,visit,age,camera,axial_length\n1,V2,50,T,26\n1,V10,52,T,26\n2,V2,60,T,23\n3,V2,70,,\n"


def read_table(directory, table):
    return pd.read_csv(directory / f"{table}.csv").drop(columns="dataset")


def test_metadata_gives_the_same_tables_with_or_without_a_store(cli, create_dataset, tmp_path):
    photos = tmp_path / "photos"
    for person, name in enumerate(("V2/1_L", "V2/1_R", "V10/1_L", "V2/2_R")):
        write_photograph(photos / f"{name}.png", person)
    (tmp_path / "people.csv").write_text(TABLE)
    options = ("--name-pattern", "{visit}/{subject}_{eye}", "--metadata", tmp_path / "people.csv", "--um-per-px", 25)
    assert cli("measure", photos, *options, "--out", tmp_path / "measure", "--eyes", "best").exit_code == 0
    participants = read_table(tmp_path / "measure", "participants")[["subject", "visit", "age"]]
    assert participants.values.tolist() == [[1, "V2", 50], [1, "V10", 52], [2, "V2", 60], [3, "V2", 70]]
    for command in ("run", "ingest"):
        dataset = create_dataset()
        assert dataset.run_command(command, photos, *options).exit_code == 0
        if command == "ingest":
            dataset.run_command("analyze")
        dataset.run_command("export", tmp_path / command, "--eyes", "best")
        dataset.run_command("remove", "--yes")
        for table in ("images", "trees", "eyes", "participants"):
            pd.testing.assert_frame_equal(
                read_table(tmp_path / command, table), read_table(tmp_path / "measure", table)
            )


def test_uk_biobank_names_give_participants_without_options(cli, dataset, tmp_path):
    write_photograph(tmp_path / "photos" / "1000071_21015_0_0.png", 0)
    write_photograph(tmp_path / "photos" / "1000071_21016_0_0.png", 1)
    cli("measure", tmp_path / "photos", "--out", tmp_path / "out")
    dataset.run_command("run", tmp_path / "photos")
    for table in (read_table(tmp_path / "out", "participants"), dataset.store.participants(dataset.name)):
        assert table[["subject", "visit", "eyes"]].astype(str).values.tolist() == [["1000071", "0", "left, right"]]
