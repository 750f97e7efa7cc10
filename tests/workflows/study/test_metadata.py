"""`retigraph metadata` and `retigraph remove` on a store."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier, BrokenBarrierError

import pandas as pd
import pytest

import retigraph
from retigraph.cohort.study.metadata import Metadata, apply_metadata
from retigraph.tables.cells import Conventions
from retigraph.tables.layout import parse_grid
from retigraph.workflows.remove import remove_subject
from retigraph.workflows.study.metadata import add_metadata
from tests.known_answers import covers_columns
from tests.quick import use_fast_pipeline  # noqa: F401
from tests.retakes import analyse_as_result
from tests.workflows.study.interruptions import kill_after_writes

SUBJECTS = """MATCH (s:Subject {dataset: $dataset})
    RETURN s.id, s.sex, COLLECT { MATCH (s)-[:PHOTOGRAPHED_IN]->(i) RETURN i.image ORDER BY i.image } ORDER BY s.id"""


def build_metadata(text):
    return Metadata(parse_grid([line.split(",") for line in text.split()], Conventions()))


def test_values_are_typed_and_never_overwrite_a_measure(dataset):
    dataset.add_images("a", avr=0.7)
    result = dataset.apply_table("image,subject,age,avr,seen a.jpg,0012,52,9,2020-01-31 absent,7,61,9,")
    assert "row 3 is unmatched" in result.stderr
    assert "stored as meta_avr" in result.stderr
    cypher = "MATCH (i:Image {dataset: $dataset}) RETURN i.subject, i.age, i.meta_avr, i.avr, i.seen.year"
    assert dataset.query_rows(cypher) == [["0012", 52, 9, 0.7, 2020]]


def test_scale_by_subject_gives_microns_and_invalid_scale_names_its_row(dataset):
    dataset.add_images("a", disc_diameter_px=190.0, crae_px=16.0)
    dataset.apply_table("image,subject a,12")
    dataset.apply_table("Subject;um_per_px 12;9,5")
    assert dataset.get_image_values("crae_um") == {"a": 152}
    assert "row 2: 0.0075" in dataset.run_command("metadata", dataset.write_table("image,um_per_px a,0.0075")).stderr


def test_detected_encoding_is_printed(dataset):
    dataset.add_images("a")
    (dataset.directory / "a.csv").write_text("image,site\na,São Paulo\n", "cp1252")
    assert "read as Windows-1252" in dataset.run_command("metadata", dataset.directory / "a.csv").stderr
    assert dataset.get_image_values("site") == {"a": "São Paulo"}


def test_subjects_stay_without_a_photograph_but_mistyped_identifiers_do_not(dataset):
    dataset.add_images("a", "b", "c")
    dataset.apply_table("image,subject,sex a,2,m b,1,f c,typo,f absent,4,m")
    dataset.apply_table("image,subject,sex a,1,f b,2,m c,3,f")
    assert dataset.query_rows(SUBJECTS) == [["1", "f", ["a"]], ["2", "m", ["b"]], ["3", "f", ["c"]], ["4", "m", []]]
    dataset.run_command("remove", "--image", "c", "--yes")
    dataset.apply_table("subject,age 1,50 3,60")
    assert dataset.query_rows(SUBJECTS)[2:] == [["3", "f", []], ["4", "m", []]]
    visits = "MATCH (s:Subject {dataset: $dataset})-[:LISTED_AT]->(v:Visit) RETURN s.id, v.sex, v.age ORDER BY s.id"
    assert dataset.query_rows(visits) == [["3", "f", 60], ["4", "m", None]]


def test_shared_subjects_are_one_person_but_exports_stay_separate(create_dataset, tmp_path):
    first = create_dataset()
    second = create_dataset()
    first.add_images("a", "b")
    second.add_images("copy", content="a")
    second.add_images("c")
    first.apply_table("image,subject,visit,sex a,A,V1,f b,B,V1,m")
    second.apply_table("image,subject,visit,hba1c copy,A,V2,48 c,C,V2,41 absent,D,V2,50")
    assert len(second.query_rows(SUBJECTS)) == 3
    assert second.run_command("metadata", "--same-subjects-as", first.name).exit_code == 0
    assert second.query_rows(SUBJECTS) == []
    assert [row[2] for row in first.query_rows(SUBJECTS)] == [["a", "copy"], ["b"], ["c"], []]
    assert second.get_image_values("duplicate_of") == {"copy": f"{first.name}/a", "c": None}

    first.run_command("export", tmp_path / "out", "--table", "participants")
    table = pd.read_csv(tmp_path / "out" / "participants.csv")
    assert table["subject"].tolist() == ["A", "B"]
    assert "hba1c" not in table

    first.run_command("remove", "--yes")
    assert second.get_image_values("duplicate") == {"copy": False, "c": False}
    assert first.query_rows(SUBJECTS) == [["A", None, ["copy"]], ["C", None, ["c"]], ["D", None, []]]


def test_visits_are_ordered_across_datasets_or_nothing_is_written(create_dataset):
    first = create_dataset()
    second = create_dataset()
    first.add_images("x_washout")
    second.add_images("x_dosing")
    first.run_command("metadata", "--name-pattern", "{subject}_{visit}")
    arguments = ("metadata", "--name-pattern", "{subject}_{visit}", "--same-subjects-as", first.name)
    assert "--visit-order" in second.run_command(*arguments).stderr
    assert second.get_image_values("subject") == {"x_dosing": None}
    second.run_command(*arguments, "--visit-order", "dosing, washout")
    assert first.get_image_values("visit_order") == {"x_washout": 2}


@covers_columns("images", "eye")
def test_stated_eye_reorients_the_image(dataset, graph):
    dataset.add_records(a=analyse_as_result(graph))
    before = dataset.store.image(dataset.name, "a")
    other_eye = {"left": "right", "right": "left"}[before.detected_eye]
    dataset.apply_table(f"image,eye a,{other_eye}")
    after = dataset.store.image(dataset.name, "a")
    assert (after.eye, after.detected_eye) == (other_eye, before.detected_eye)
    assert after.upside_down != before.upside_down
    is_superior = [image.table("trees")["quadrant"].dropna().str.startswith("superior") for image in (before, after)]
    assert len(is_superior[0]) > 0
    assert (is_superior[0] != is_superior[1]).all()


def test_corrected_eye_takes_that_eyes_values(dataset, graph):
    dataset.add_records(a=analyse_as_result(graph))
    dataset.apply_table("image,subject,eye a,A,left")
    dataset.apply_table("subject,eye,iop A,L,15 A,R,21")
    assert dataset.store.correct(dataset.name, "a", "eye", eye="right").iop == 21
    assert dataset.store.undo(dataset.name, "a").iop == 15


def test_killed_metadata_is_all_or_nothing(dataset, db):
    dataset.add_images("a", "b")
    state = "MATCH (i:Image {dataset: $dataset}) RETURN i.subject, i.notes, [(s)-[:PHOTOGRAPHED_IN]->(i) | s.id]"
    outcomes = set()
    for write_count in itertools.count(1):
        before = dataset.query_rows(state)
        subject = f"s{write_count}"
        with kill_after_writes(write_count) as kills:
            dataset.apply_table(f"image,subject,notes a,{subject},x{subject} b,{subject},x{subject}")
        retigraph.connect(db).close()
        after = dataset.query_rows(state)
        assert after in (before, [[subject, f"x{subject}", [subject]]] * 2)
        if not kills:
            break
        outcomes.add(after == before)
    assert outcomes == {True, False}


@pytest.fixture
def run_concurrently(monkeypatch):
    """Run two jobs that would both read the study before either writes, if no lock kept them apart."""
    barrier = Barrier(2, timeout=1)

    def wait_then_call(function):
        def call(*arguments):
            with suppress(BrokenBarrierError):
                barrier.wait()
            return function(*arguments)

        return call

    monkeypatch.setattr("retigraph.workflows.study.metadata.apply_metadata", wait_then_call(apply_metadata))
    remove = retigraph.workflows.remove
    monkeypatch.setattr(remove, "plan_withdrawal", wait_then_call(remove.plan_withdrawal))

    def run(*jobs):
        with ThreadPoolExecutor(2) as threads:
            for future in [threads.submit(*job) for job in jobs]:
                future.result()

    return run


def test_concurrent_jobs_keep_both_columns(dataset, run_concurrently):
    dataset.add_images("a")
    tables = ("image,subject,age a,A,50", "image,subject,sbp a,A,120")
    run_concurrently(*((add_metadata, dataset.store.database, dataset.name, build_metadata(text)) for text in tables))
    assert dataset.store.participants(dataset.name)[["age", "sbp"]].values.tolist() == [[50, 120]]


def test_subject_removed_during_a_metadata_job_stays_removed(dataset, request):
    dataset.add_images("a", "b")
    dataset.apply_table("image,subject a,A b,B")
    database = dataset.store.database
    request.getfixturevalue("run_concurrently")(
        (add_metadata, database, dataset.name, build_metadata("subject,sex A,f B,m")),
        (remove_subject, database, dataset.name, "A"),
    )
    assert dataset.query_rows(SUBJECTS) == [["B", "m", ["b"]]]


def test_empty_participants_table_says_why(dataset):
    dataset.add_images("a")
    with pytest.warns(UserWarning, match="no image has a subject"):
        assert dataset.store.participants(dataset.name).empty
