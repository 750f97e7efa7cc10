"""retigraph replaces and deletes only the files that it wrote."""

import json

import pandas as pd

from retigraph.output.directory import OutputDirectory
from tests.quick import use_fast_pipeline, write_photograph  # noqa: F401


def list_visible_files(directory):
    return sorted(path.name for path in directory.iterdir() if not path.name.startswith("."))


def test_existing_user_table_stops_the_job_before_it_starts(cli, tmp_path):
    write_photograph(tmp_path / "x.png", 0)
    (tmp_path / "images.csv").write_text("mine")
    outcome = cli("measure", tmp_path, "--out", tmp_path, "--masks")
    assert outcome.exit_code == 1
    assert "images.csv is not one of retigraph's outputs" in outcome.stderr
    assert list_visible_files(tmp_path) == ["images.csv", "x.png"]
    assert (tmp_path / "images.csv").read_text() == "mine"


def test_photographs_named_like_outputs_are_measured_and_never_overwritten(cli, tmp_path):
    write_photograph(tmp_path / "x.png", 0)
    mine = write_photograph(tmp_path / "x_disc.png", 1).read_bytes()
    for _ in range(2):
        outcome = cli("measure", tmp_path, "--out", tmp_path, "--masks")
        assert outcome.exit_code == 1
        assert "x_disc.png is not one of" in outcome.stderr
        assert pd.read_csv(tmp_path / "images.csv")["image"].tolist() == ["x", "x_disc"]
        assert (tmp_path / "x_disc.png").read_bytes() == mine
        assert (tmp_path / "x_av.png").exists()


def test_edited_output_is_not_overwritten(cli, tmp_path):
    measure = ("measure", write_photograph(tmp_path / "x.png", 0), "--out", tmp_path / "out")
    assert cli(*measure).exit_code == cli(*measure).exit_code == 0
    (tmp_path / "out" / "trees.csv").write_text("my notes")
    assert "has changed since" in cli(*measure).stderr
    assert (tmp_path / "out" / "trees.csv").read_text() == "my notes"


def test_locked_directory_refuses_a_second_job(cli, tmp_path):
    with OutputDirectory(tmp_path / "out"):
        outcome = cli("measure", write_photograph(tmp_path / "x.png", 0), "--out", tmp_path / "out")
    assert outcome.exit_code == 1
    assert "another job" in outcome.stderr
    assert list_visible_files(tmp_path / "out") == []


def test_files_of_a_killed_job_can_be_replaced(tmp_path):
    killed = OutputDirectory(tmp_path)
    with killed.create_file("a.png") as file:
        file.write(b"first")
    with (tmp_path / ".retigraph-files").open("a") as manifest:
        manifest.write('\n{"file": "b.p')
    with OutputDirectory(tmp_path) as directory, directory.create_file("a.png") as file:
        file.write(b"second")
    assert (tmp_path / "a.png").read_bytes() == b"second"


def test_long_names_get_distinct_files(cli, tmp_path):
    write_photograph(tmp_path / "in" / f"{'é' * 124}a.png", 0)
    write_photograph(tmp_path / "in" / f"{'é' * 124}b.png", 1)
    assert cli("measure", tmp_path / "in", "--out", tmp_path / "out", "--overlays").exit_code == 0
    assert len(list((tmp_path / "out").glob("é*_overlay.png"))) == 2


def test_overlays_of_chosen_images(cli, tmp_path):
    for person, name in enumerate(("a[1]", "b1", "c")):
        write_photograph(tmp_path / "in" / f"{name}.png", person)
    measure = ("measure", tmp_path / "in", "--out", tmp_path / "out", "--table", "images", "--overlays-of")
    assert "matches no image" in cli(*measure, "d").stderr
    cli(*measure, "a[1]", "--overlays-of", "b*")
    assert list_visible_files(tmp_path / "out") == [
        "a[1]_overlay.png",
        "b1_overlay.png",
        "dictionary.csv",
        "images.csv",
    ]


def test_export_deletes_earlier_files_of_a_removed_image(cli, db, tmp_path):
    write_photograph(tmp_path / "in" / "alice.png", 0)
    write_photograph(tmp_path / "in" / "bob.png", 1)
    out = tmp_path / "out"
    study = ("--dataset", "withdrawn", "--db", db)
    cli("run", tmp_path / "in", *study)
    cli("export", out, "--graphml", "--table", "trees", "--format", "parquet", *study)
    (out / "alice.txt").write_text("mine")
    cli("export", out, "--table", "images", *study)
    assert "trees.parquet" in list_visible_files(out)
    assert "alice.graphml" in list_visible_files(out)
    cli("remove", "--image", "alice", "--yes", *study)
    cli("export", out, "--table", "images", *study)
    assert list_visible_files(out) == ["alice.txt", "bob.graphml", "dictionary.csv", "images.csv"]
    assert "alice" not in (out / ".retigraph-files").read_text()
    cli("remove", "--yes", *study)


def test_lists_are_json_in_csv_and_lists_in_parquet(cli, tmp_path):
    for suffix in ("csv", "parquet"):
        cli(
            "measure",
            write_photograph(tmp_path / "x.png", 0),
            "--out",
            tmp_path,
            "--table",
            "vessels",
            "--format",
            suffix,
        )
    text = pd.read_csv(tmp_path / "vessels.csv")
    lists = pd.read_parquet(tmp_path / "vessels.parquet")
    assert max(map(len, lists["profile_px"])) > 5
    for column in ("segments", "profile_px"):
        assert list(map(json.loads, text[column])) == [cell.tolist() for cell in lists[column]]
