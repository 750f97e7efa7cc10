"""A withdrawn subject leaves the store, and does not come back."""

import itertools
import zlib

import pytest

import retigraph
from tests.quick import use_fast_pipeline, write_photograph  # noqa: F401
from tests.workflows.study.interruptions import kill_after_writes

PEOPLE = "subject,notes WITHDRAWN-17,confidential stays,fine"
STUDY_NODES = "MATCH (n:Image|Subject|Visit|Dataset|Withdrawal|GivenMetadata) RETURN properties(n)"


def dump_study_nodes(dataset):
    nodes = [properties for (properties,) in dataset.query_rows(STUDY_NODES)]
    return repr([nodes, [zlib.decompress(node["tables"]) for node in nodes if "tables" in node]])


@pytest.fixture
def run_routinely(dataset):
    """Load two people, withdraw one, and return a function that repeats the load."""
    photos = dataset.directory / "photos"
    write_photograph(photos / "WITHDRAWN-17_L.png", 0)
    write_photograph(photos / "stays_L.png", 1)

    def run():
        result = dataset.run_command(
            "run", photos, "--name-pattern", "{subject}_{eye}", "--metadata", dataset.write_table(PEOPLE)
        )
        assert result.exit_code == 0, result.output
        return result

    run()
    assert "1 images removed" in dataset.run_command("remove", "--subject", "WITHDRAWN-17", "--yes").stdout
    return run


def test_routine_run_skips_a_withdrawn_subject_until_reinstated(dataset, run_routinely):
    write_photograph(dataset.directory / "photos" / "WITHDRAWN-17_R.png", 2)
    messages = run_routinely().stderr
    assert "2 photographs of withdrawn subjects were skipped" in messages
    assert "1 rows of withdrawn subjects were skipped" in messages
    assert dataset.get_image_values("notes") == {"stays_L": "fine"}
    assert "WITHDRAWN" not in dump_study_nodes(dataset)
    assert "confidential" not in dump_study_nodes(dataset)

    assert dataset.run_command("reinstate", "WITHDRAWN-17").exit_code == 0
    assert "is not withdrawn" in dataset.run_command("reinstate", "WITHDRAWN-17").stderr
    run_routinely()
    assert dataset.get_image_values("notes")["WITHDRAWN-17_L"] == "confidential"
    dataset.run_command("remove", "--yes")


def test_withdrawn_photographs_are_recognised_without_metadata(dataset, run_routinely):
    photos = dataset.directory / "photos"
    (photos / "WITHDRAWN-17_L.png").rename(photos / "renamed.png")
    write_photograph(photos / "new.png", 2)
    assert "1 photographs of withdrawn subjects were skipped" in dataset.run_command("run", photos).stderr
    assert "1 images of withdrawn subjects were removed" in dataset.apply_table("image,subject new,WITHDRAWN-17").stderr
    dataset.run_command("run", photos)
    assert dataset.get_image_values("subject") == {"stays_L": "stays"}


def test_row_of_a_withdrawn_subject_does_not_remove_another_subjects_image(dataset):
    dataset.add_images("a", "b")
    dataset.apply_table("image,subject a,A b,B")
    dataset.run_command("remove", "--subject", "A", "--yes")
    dataset.apply_table("image,subject b,A")
    assert dataset.get_image_values("subject") == {"b": "B"}


def test_removing_an_unknown_or_withdrawn_subject_is_an_error(dataset):
    dataset.add_images("a")
    dataset.apply_table("image,subject a,A")
    dataset.run_command("remove", "--subject", "A", "--yes")
    for subject, message in (("B", "has no subject 'B'"), ("A", "already withdrawn")):
        result = dataset.run_command("remove", "--subject", subject, "--yes")
        assert result.exit_code == 1
        assert message in result.stderr


@pytest.mark.parametrize("killed_command", ["metadata", "remove"])
def test_withdrawal_is_complete_after_a_kill_at_any_write(dataset, db, killed_command):
    for write_count in itertools.count(2):
        subject = f"KILLED-{write_count}"
        dataset.add_images(f"image{write_count}")
        with kill_after_writes(write_count if killed_command == "metadata" else 1000) as metadata_kills:
            dataset.apply_table(f"image,subject,notes image{write_count},{subject},secret")
        with kill_after_writes(write_count if killed_command == "remove" else 1000) as removal_kills:
            assert dataset.run_command("remove", "--subject", subject, "--yes").exit_code == 0
        retigraph.connect(db).close()
        assert dataset.get_image_values("notes") == {}
        assert "KILLED" not in dump_study_nodes(dataset)
        if not metadata_kills and not removal_kills:
            break
    assert write_count > 3
