import pandas as pd

from benchmarks.known_findings import FINDINGS, build_tables
from tests.quick import use_fast_pipeline, write_photograph  # noqa: F401


def test_tiny_datasets_give_a_refusal_for_each_finding(db, tmp_path):
    names = {"PAPILA": ["a1", "b1"], "HRF": ["01_h", "01_g", "01_dr"], "DeepDRiD-full": ["a1", "b1"]}
    for dataset, images in names.items():
        for index, image in enumerate(images):
            write_photograph(tmp_path / dataset / "images" / f"{image}.png", index)
    people = pd.DataFrame({"id": ["a1", "b1"], "subject": [1, 2], "eye": "left"})
    clinical = people.assign(age=[50, 60], sex="male", diagnosis=["healthy", "glaucoma"], axial_length_mm=23.5)
    clinical.to_csv(tmp_path / "PAPILA" / "clinical.csv", index=False)
    people.assign(retinopathy_grade=[0, 2]).to_csv(tmp_path / "DeepDRiD-full" / "grades.csv", index=False)

    tables = dict(build_tables(tmp_path, db))

    assert [row[:3] for row in tables["samples"][1:]] == [["DeepDRiD-full", 2, 2], ["HRF", 3, 3], ["PAPILA", 2, 2]]
    assert [row[-1].startswith("no estimate") for row in tables["findings"][1:]] == [True] * len(FINDINGS)
