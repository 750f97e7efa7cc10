"""How store.dump and the CSV files were made: by release 0.2.0 (commit 0d5d21d), from scikit-image's CC0 retina.

git worktree add /tmp/release 0d5d21d
PYTHONPATH=/tmp/release/src python tests/store/format2/make.py
"""

import shutil
import subprocess
import sys
from pathlib import Path

import skimage.data
from PIL import Image

import retigraph

FIXTURE_DIRECTORY = Path(__file__).parent.absolute()
WORK_DIRECTORY = Path("/tmp/study2")
EXPORTED_TABLES = ("images", "corrections", "eyes", "participants")
# Format 3 uses the name cup_to_disc. Subject 0013 has no photograph.
IMAGE_TABLE = "image,subject,eye,visit,cup_to_disc\nfirst,0012,left,V1,0.4\nsecond,0012,left,V2,0.5\n"
VISIT_TABLE = """subject,visit,age,sex,seen
0012,V1,61,F,2020-01-31
0012,V2,63,F,2022-02-28
0013,V1,48,M,2020-03-31
"""


def write_photographs(directory):
    """Write two visits of one eye, a byte copy of the first, and an unreadable file."""
    directory.mkdir(parents=True)
    retina = Image.fromarray(skimage.data.retina())
    retina.save(directory / "first.png")
    retina.rotate(4, Image.Resampling.BICUBIC).save(directory / "second.png")
    shutil.copy(directory / "first.png", directory / "twin.png")
    (directory / "unreadable.png").write_bytes(b"not an image")


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "retigraph", *map(str, arguments)], cwd=WORK_DIRECTORY, check=False)


def grade_images(store):
    """Make corrections, one undone correction, two reviews and a second grading."""
    image = store.image("study", "first")
    trees = image.table("trees")
    segments = image.table("segments")
    store.correct(
        "study", "first", "label", tree=1, label="vein" if trees.label[0] == "artery" else "artery", grader="A"
    )
    store.correct("study", "first", "drop", segment=int(segments[segments.tree == 9].length_px.idxmax()), grader="A")
    store.correct("study", "first", "draw", points=[[900, 200], [940, 230], [990, 280]], label="vein", width_px=5)
    store.correct("study", "first", "gradable", gradable=False)
    store.undo("study", "first")
    store.review("study", "first", grader="A", reason="checked zone B")
    store.sample_for_regrading("study", 1)
    store.review("study", "second", grader="A")
    second_grading = store.second_grading()
    second_grading.correct("study", "first", "fovea", x=700, y=700, grader="B")
    second_grading.review("study", "first", grader="B", reason="moved the fovea")


def main():
    write_photographs(WORK_DIRECTORY / "photos")
    (WORK_DIRECTORY / "images.csv").write_text(IMAGE_TABLE)
    (WORK_DIRECTORY / "visits.csv").write_text(VISIT_TABLE)
    run_command("run", "photos", "--dataset", "study", "--jobs", 1, "--metadata", "images.csv")
    run_command("metadata", "visits.csv")
    with retigraph.connect(WORK_DIRECTORY / "retigraph-db") as store:
        grade_images(store)
    run_command("link", "--jobs", 1)
    run_command("export", "out")
    for table in EXPORTED_TABLES:
        shutil.copy(WORK_DIRECTORY / "out" / f"{table}.csv", FIXTURE_DIRECTORY)
    run_command("db", "backup", FIXTURE_DIRECTORY / "store.dump", "--overwrite")
    run_command("db", "stop")


if __name__ == "__main__":
    main()
