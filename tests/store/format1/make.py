"""How store.dump and images.csv were made: by release 0.1.0 (commit 445d348), from scikit-image's CC0 retina.

git worktree add /tmp/release 445d348
PYTHONPATH=/tmp/release/src python tests/store/format1/make.py
"""

import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import retigraph

FIXTURE_DIRECTORY = Path(__file__).parent.absolute()
WORK_DIRECTORY = Path("/tmp/study")
METADATA_TABLE = """image,subject,eye,visit,age,camera,upside_down,duplicate
corrected,0012,left,1,61,Topcon,perhaps,no
masked,0013,left,1,48,Canon,never,yes
"""


def write_photographs(directory):
    """Bytes after a JPEG's end make it another file with the same pixels, on every platform."""
    retina = (files("skimage") / "data" / "retina.jpg").read_bytes()
    directory.mkdir(parents=True)
    for name, content in {"corrected": retina, "twin": retina, "masked": retina + b"\0", "cut": retina[:9000]}.items():
        (directory / f"{name}.jpg").write_bytes(content)


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "retigraph", *map(str, arguments)], cwd=WORK_DIRECTORY, check=False)


def add_corrections(store):
    """One correction of each kind."""
    image = store.image("study", "corrected")
    trees, segments, junctions = (image.table(name) for name in ("trees", "segments", "junctions"))
    store.correct("study", "corrected", "label", tree=1, label="vein" if trees.label[0] == "artery" else "artery")
    fork = int(junctions.id[junctions.kind == "bifurcation"].iloc[-1])
    arms = segments.id[(segments.start == fork) | (segments.end == fork)].tolist()
    store.correct("study", "corrected", "regroup", junction=fork, groups=[arms[:2], arms[2:]])
    store.correct("study", "corrected", "drop", segment=int(segments[segments.tree == 3].length_px.idxmax()))
    store.correct("study", "corrected", "disc", x=image.disc_x + 6, y=image.disc_y, diameter=image.disc_diameter_px)
    store.correct("study", "corrected", "gradable", gradable=False)


def main():
    write_photographs(WORK_DIRECTORY / "photos")
    (WORK_DIRECTORY / "people.csv").write_text(METADATA_TABLE)
    run_command("run", "photos/corrected.jpg", "photos/twin.jpg", "photos/cut.jpg", "--dataset", "study", "--jobs", 1)
    run_command("measure", "photos/masked.jpg", "--out", "drawn", "--masks")
    (WORK_DIRECTORY / "av").mkdir()
    shutil.copy(WORK_DIRECTORY / "drawn" / "masked_av.png", WORK_DIRECTORY / "av" / "masked.png")
    run_command(
        "run", "photos/masked.jpg", "--dataset", "study", "--av", "av", "--method", "zhao2019", "--um-per-px", 9
    )
    run_command("metadata", "people.csv")
    with retigraph.connect(WORK_DIRECTORY / "retigraph-db") as store:
        add_corrections(store)
    run_command("export", "out", "--table", "images")
    shutil.copy(WORK_DIRECTORY / "out" / "images.csv", FIXTURE_DIRECTORY)
    run_command("db", "backup", FIXTURE_DIRECTORY / "store.dump", "--overwrite")
    run_command("db", "stop")


if __name__ == "__main__":
    main()
