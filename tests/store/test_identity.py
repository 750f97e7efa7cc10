"""Images are identified by content, and a repeated command changes only what its options specify."""

import hashlib
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import retigraph
from retigraph import __version__
from retigraph.ingest.reading.inputs import find_inputs
from retigraph.store import images
from retigraph.workflows import provenance, remove
from retigraph.workflows.jobs import pool as jobs
from retigraph.workflows.load import load_photographs
from retigraph.workflows.plan import LoadOptions
from tests.known_answers import covers_columns
from tests.quick import get_phantom, map_in_process, write_av_mask, write_disc_mask, write_photograph

ORPHANS = """
MATCH (n:Image|Segment|Junction|Tree|Vessel|Region|Summary|Scene|Correction)
WHERE NOT "mine" IN keys(n) AND NOT (:Dataset|Image|Regrading)-->(n)
RETURN count(n) AS n
"""


def compute_sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def flip_first_tree(study, image):
    """Correct the first tree to the opposite label. Return that label and the tree's length."""
    tree = study[image].tables["trees"][0]
    label = "vein" if tree["label"] == "artery" else "artery"
    study.correct(image, "label", tree=1, label=label)
    return label, tree["length_px"]


def list_corrected_trees(result):
    return [(tree["label"], tree["length_px"]) for tree in result.tables["trees"] if tree["corrected"]]


def simulate_new_weights(monkeypatch, stage):
    get_real_checksum = provenance.get_model_checksum
    monkeypatch.setattr(
        provenance, "get_model_checksum", lambda name: "retrained" if name == stage else get_real_checksum(name)
    )


def interleave_with_next_job(monkeypatch, other):
    """Call `other` after the next job's workers have finished, and before it writes."""

    def map_then_interleave(function, items, *_):
        monkeypatch.setattr(jobs, "map_in_order", map_in_process)
        outcomes = list(map_in_process(function, items))
        other()
        yield from outcomes

    monkeypatch.setattr(jobs, "map_in_order", map_then_interleave)


@pytest.fixture
def alice(study):
    """The image `a`, with a subject, a scale and a correction."""
    first = compute_sha256(write_photograph(study.photos / "a.png", 0))
    study.run_photographs("--um-per-px", 25)
    study.add_metadata("image,subject,age\na,alice,61\n")
    return first, flip_first_tree(study, "a")


@pytest.mark.parametrize("first", ["overwritten", "still there"])
def test_different_photograph_with_a_stored_name_is_refused(study, alice, first):
    directory = study.photos if first == "overwritten" else study.directory / "later"
    write_photograph(directory / "a.png", 1)
    write_photograph(directory / "b.png", 2)
    (study.directory / "theirs.csv").write_text("image,subject\na,bob\n")
    outcome = study.run_command("run", directory, "--metadata", study.directory / "theirs.csv")
    assert outcome.exit_code == 1
    assert "a.png was not stored" in outcome.stderr
    assert "--replace" in outcome.stderr
    assert (study["a"].content, study["a"].subject, list_corrected_trees(study["a"])) == (alice[0], "alice", [alice[1]])
    assert study.read_column("subject") == {"a": "alice", "b": None}


def test_replacement_keeps_metadata_and_clears_gradings_and_scale(study, alice):
    study.store.review(study.name, "a", grader="G")
    write_photograph(study.photos / "a.png", 1, side=640)
    assert study.run_photographs("--replace").exit_code == 0
    image = study["a"]
    assert (image.subject, image.age, image.width) == ("alice", 61, 640)
    assert (image.edits, image.reviewed_by, image.scale_source) == ([], None, "estimated")


def test_the_same_pixels_saved_again_keep_their_corrections(study, alice):
    Image.fromarray(get_phantom(0)[0]).save(study.photos / "a.png", compress_level=1)
    assert study.run_photographs("--replace").exit_code == 0
    assert study["a"].content != alice[0]
    assert list_corrected_trees(study["a"]) == [alice[1]]
    assert study["a"].um_per_px == 25


def test_a_moved_file_is_the_same_image(study, alice):
    (study.photos / "2020").mkdir()
    moved = (study.photos / "a.png").rename(study.photos / "2020" / "renamed.png")
    assert study.run_photographs().stderr.splitlines()[0] == "1 unchanged"
    assert study.read_column("path") == {"a": moved.as_posix()}
    assert list_corrected_trees(study["a"]) == [alice[1]]
    write_photograph(study.photos / "a.png", 1)
    assert study.run_photographs("--replace").exit_code == 1
    assert study["a"].content == alice[0]  # its own file is still there


@covers_columns("images", "duplicate_of")
def test_duplicate_is_flagged_on_its_parts_and_removed_with_its_subject(study, alice):
    shutil.copy(study.photos / "a.png", study.photos / "0.png")
    write_photograph(study.photos / "b.png", 1)
    study.run_photographs()
    assert study.read_column("duplicate_of") == {"0": "a", "a": None, "b": None}
    count_query = (
        "MATCH (n:Image|Tree|Vessel {dataset: $d, duplicate: false}) RETURN DISTINCT n.image AS image ORDER BY image"
    )
    assert study.store.query(count_query, d=study.name)["image"].tolist() == ["a", "b"]
    shutil.copy(study.photos / "b.png", study.photos / "c.png")
    study.run_photographs()
    study.run_command("remove", "--image", "b", "--yes")
    assert study.store.query(count_query, d=study.name)["image"].tolist() == ["a", "c"]
    assert study.run_command("remove", "--subject", "alice", "--yes").stdout == "2 images removed\n"
    assert list(study.read_column("image")) == ["c"]
    assert study.store.query("MATCH (s:Subject {dataset: $d}) RETURN s", d=study.name).empty


@covers_columns("images", "dataset", "image", "status", "reason", "width", "height")
def test_unreadable_file_gets_a_placeholder_and_overwrites_no_result(study):
    write_photograph(study.photos / "a.png", 0).write_bytes(b"junk")
    assert study.run_photographs().exit_code == 1
    assert "not a readable image" in study["a"].reason
    assert study["a"].status == "failed"
    study.add_metadata("image,subject\na,alice\n")
    write_photograph(study.photos / "a.png", 0)
    assert study.run_photographs().exit_code == 0
    (study.photos / "a.png").write_bytes(b"junk")
    assert study.run_photographs().exit_code == study.run_photographs("--replace").exit_code == 1
    image = study["a"]
    assert (image.dataset, image.image, image.status, image.subject) == (study.name, "a", "ok", "alice")
    assert (image.width, image.height) == (512, 512)


@covers_columns("images", "masks")
def test_results_from_masks_persist_until_forget_masks(study, monkeypatch):
    write_photograph(study.photos / "a.png", 0)
    av = write_av_mask(study.directory / "av" / "a.png", 0)
    disc = write_disc_mask(study.directory / "disc" / "a.png", 0)
    study.run_photographs("--av", av.parent, "--av-colours", "artery=red,vein=blue")
    assert "1 unchanged" in study.run_photographs().stderr
    assert "1 unchanged" in study.run_photographs("--av", av.parent).stderr
    assert "1 measured" in study.run_photographs("--disc", disc.parent).stderr
    assert study["a"].masks == "vessels, av, disc"
    simulate_new_weights(monkeypatch, "ingest")
    hidden = av.rename(av.with_name(".hidden"))
    kept = study.run_photographs()
    assert kept.exit_code == 0
    assert "keep the graphs" in kept.stderr
    assert study["a"].ingest_model != "retrained"
    assert study.run_photographs("--disc", disc.parent).exit_code == 1
    hidden.rename(av)
    assert "1 measured" in study.run_photographs().stderr
    assert (study["a"].masks, study["a"].ingest_model) == ("vessels, av, disc", "retrained")
    assert "1 measured" in study.run_photographs("--forget-masks").stderr
    assert study["a"].masks is None


def test_failed_mask_is_not_stored(study):
    write_photograph(study.photos / "a.png", 0)
    assert study.run_photographs("--av", write_photograph(study.directory / "av" / "a.png", 0).parent).exit_code == 1
    assert study.run_photographs().exit_code == 0
    assert study["a"].status == "ok"


@covers_columns("images", "method")
def test_the_method_stays_until_another_is_given(study, monkeypatch):
    write_photograph(study.photos / "a.png", 0)
    study.run_photographs("--method", "zhao2019")
    study.run_command("analyze", "--um-per-px", 25)
    write_photograph(study.photos / "b.png", 1)
    study.run_photographs()
    write_photograph(study.photos / "c.png", 2)
    simulate_new_weights(monkeypatch, "ingest")
    study.run_command("ingest", study.photos)
    study.run_command("analyze")
    assert study.read_column("method") == dict.fromkeys("abc", "zhao2019")
    assert "3 analysed" in study.run_photographs("--method", "joshi2014").stderr
    assert study["c"].method == "joshi2014"


def test_corrections_are_reapplied_to_a_new_graph(study, alice, monkeypatch):
    assert (
        "1 measured" in study.run_photographs("--av", write_av_mask(study.directory / "av" / "a.png", 0).parent).stderr
    )
    assert list_corrected_trees(study["a"]) == [alice[1]]
    simulate_new_weights(monkeypatch, "ingest")
    assert "1 measured" in study.run_command("ingest", study.photos).stderr
    assert study["a"].status == "ingested"
    assert "1 analysed" in study.run_photographs().stderr
    assert (list_corrected_trees(study["a"]), study["a"].corrections) == ([alice[1]], 1)


def test_a_drawn_vessel_is_stored_but_never_becomes_part_of_the_ingested_graph(study, alice):
    before = study["a"]
    study.correct("a", "draw", points=[[300, 40], [340, 60], [380, 90]], label="vein", width_px=4)
    study.run_command("analyze")
    drawn = study["a"]
    assert len(drawn.tables["segments"]) > len(before.tables["segments"]) == len(drawn.graph.ends)
    assert drawn.graph.points.tobytes() == before.graph.points.tobytes()
    assert study.store.undo(study.name, "a").tables == before.tables


@covers_columns("images", "model", "version", "ingest_model", "ingest_version")
def test_ingest_and_analysis_have_their_own_provenance(study, alice, monkeypatch):
    before = study["a"]
    simulate_new_weights(monkeypatch, "analysis")
    assert "1 analysed" in study.run_photographs().stderr
    monkeypatch.setattr(provenance, "__version__", "9.0")
    study.run_command("analyze")
    after = study["a"]
    assert (after.ingest_model, after.ingest_version) == (provenance.get_model_checksum("ingest"), __version__)
    assert after.version == "9.0"
    assert after.model != before.model


def test_weights_checksum_covers_every_file_and_ignores_line_endings(tmp_path):
    text = json.dumps({"weights": [1.5, 2]}, indent=1)
    rows = []
    for name, written in [("w.json", text), ("w.json", text.replace("\n", "\r\n")), ("w.json", "{}"), ("new.onnx", "")]:
        (tmp_path / name).write_bytes(written.encode())
        rows.append(provenance.compute_weights_checksum(tmp_path))
    assert rows[0] == rows[1]
    assert len(set(rows)) == 3


def test_lost_corrections_longer_than_an_index_entry_are_stored(study):
    write_photograph(study.photos / "a.png", 0)
    study.run_photographs()
    result = study["a"].with_properties({"lost_corrections": "a lost correction; " * 1000})
    assert study.store.database.transact(lambda run: images.write_analysis(run, study.name, result))
    assert study["a"].lost_corrections == result.lost_corrections
    assert study.read_column("has_lost_corrections") == {"a": True}


@pytest.mark.parametrize("command", ["run", "analyze"])
def test_concurrent_job_keeps_new_corrections_and_metadata(study, monkeypatch, command):
    write_photograph(study.photos / "a.png", 0)
    study.run_photographs()
    simulate_new_weights(monkeypatch, "ingest")
    corrections_made = []
    interleave_with_next_job(
        monkeypatch,
        lambda: (corrections_made.append(flip_first_tree(study, "a")), study.add_metadata("image,eye\na,right\n")),
    )
    assert (study.run_photographs() if command == "run" else study.run_command("analyze")).exit_code == 0
    assert (list_corrected_trees(study["a"]), study["a"].eye) == (corrections_made, "right")


def test_second_concurrent_write_to_one_name_is_refused(study, monkeypatch):
    write_photograph(study.photos / "a.png", 0)
    other = write_photograph(study.directory / "other" / "a.png", 1)
    interleave_with_next_job(monkeypatch, lambda: study.run_command("run", other))
    assert study.run_photographs().exit_code == 1
    assert study["a"].content == compute_sha256(other)


def test_concurrent_job_without_masks_keeps_result_from_masks(study, monkeypatch):
    write_photograph(study.photos / "a.png", 0)
    interleave_with_next_job(
        monkeypatch, lambda: study.run_photographs("--av", write_av_mask(study.directory / "av" / "a.png", 0).parent)
    )
    study.run_photographs()
    assert study["a"].masks == "vessels, av"


@pytest.mark.parametrize("what", [(), ("--subject", "alice")])
def test_image_removed_during_a_job_is_not_stored_again(study, alice, monkeypatch, what):
    simulate_new_weights(monkeypatch, "ingest")
    interleave_with_next_job(monkeypatch, lambda: study.run_command("remove", *what, "--yes"))
    outcome = study.run_photographs()
    assert outcome.exit_code == 1
    assert "removed while this job ran" in outcome.stderr
    assert study.read_column("image") == {}
    assert study.store.query(ORPHANS)["n"][0] == 0


def test_a_removal_that_races_a_job_leaves_no_orphan(study):
    for person in range(4):
        write_photograph(study.photos / f"{person}.png", person)
    with ThreadPoolExecutor(1) as thread, retigraph.connect(study.db) as other:
        inputs = find_inputs([study.photos], {})
        for _ in range(3):
            job = thread.submit(load_photographs, other.database, study.name, inputs, LoadOptions(), jobs.WorkerPool())
            while not (study.read_column("image") or job.done()):
                time.sleep(0.01)
            remove.remove_dataset(study.store.database, study.name)
            assert job.exception() is None or "was removed while" in str(job.exception())
            assert study.read_column("image") == {}
            assert study.store.query(ORPHANS)["n"][0] == 0
