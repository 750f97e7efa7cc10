"""The table of known findings in docs/validation/associations.md.

python -m benchmarks.known_findings DATA. DATA holds PAPILA, DeepDRiD-full and HRF.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import retigraph
from benchmarks.common import Rows, Tables, run_benchmark
from retigraph.cli import cli
from retigraph.cohort.statistics.association import Association
from retigraph.workflows.statistics import compute_associations

PAPILA_SUBJECT_COUNT = 120
DEEPDRID_SUBJECT_COUNT = 60
SEED = 0


@dataclass(frozen=True)
class Finding:
    """A published association, and the model that tests it. `expected_sign` is that of the published estimate."""

    description: str
    datasets: Sequence[str]
    exposure: str
    measure: str
    expected_sign: int
    adjust: Sequence[str] = ()


FINDINGS = (
    Finding(
        "Narrower arterioles with age", ["PAPILA"], "age/10", "crae_um", -1, ["sex", "diagnosis", "axial_length_mm"]
    ),
    Finding("Narrower venules with age", ["PAPILA"], "age/10", "crve_um", -1, ["sex", "diagnosis", "axial_length_mm"]),
    Finding("Narrower arterioles in glaucoma", ["PAPILA"], "glaucoma", "crae_um", -1),
    Finding(
        "Narrower arterioles in glaucoma", ["PAPILA"], "glaucoma", "crae_um", -1, ["age", "sex", "axial_length_mm"]
    ),
    Finding("Narrower arterioles in glaucoma", ["HRF"], "glaucoma", "crae_um", -1),
    Finding("Narrower arterioles in glaucoma", ["PAPILA", "HRF"], "glaucoma", "crae_um", -1),
    Finding("Wider venules with retinopathy", ["DeepDRiD-full"], "retinopathy", "crve_um", 1),
    Finding("Wider venules with retinopathy", ["DeepDRiD-full"], "retinopathy_grade/1", "crve_um", 1),
    Finding("Wider venules with retinopathy", ["HRF"], "retinopathy", "crve_um", 1),
    Finding("Wider venules with retinopathy", ["DeepDRiD-full", "HRF"], "retinopathy", "crve_um", 1),
)


def read_papila(directory: Path) -> pd.DataFrame:
    """Return the metadata of PAPILA's first people by identifier. Glaucoma suspects have no value of `glaucoma`."""
    table = pd.read_csv(directory / "clinical.csv").rename(columns={"id": "image"})
    table = table[table["subject"].isin(sorted(table["subject"].unique())[:PAPILA_SUBJECT_COUNT])]
    return table.assign(glaucoma=table["diagnosis"].map({"healthy": "no", "glaucoma": "yes"}))


def read_hrf(directory: Path) -> pd.DataFrame:
    """Return HRF's metadata, from its file names. Each disease is compared with the healthy eyes only."""
    names = pd.Series(sorted(path.stem for path in (directory / "images").iterdir()))
    groups = names.str.split("_").str[1]
    glaucoma = groups.map({"h": "no", "g": "yes"})
    retinopathy = groups.map({"h": "no", "dr": "yes"})
    return pd.DataFrame({"image": names, "subject": names, "glaucoma": glaucoma, "retinopathy": retinopathy})


def read_deepdrid(directory: Path) -> pd.DataFrame:
    """Return the metadata of a seeded random sample of DeepDRiD's people, with the first field of each eye."""
    table = pd.read_csv(directory / "grades.csv").rename(columns={"id": "image"})
    subjects = table["subject"].drop_duplicates().sample(frac=1, random_state=SEED)[:DEEPDRID_SUBJECT_COUNT]
    is_sampled = table["subject"].isin(subjects) & table["image"].str.endswith("1")
    table = table.loc[is_sampled, ["image", "subject", "eye", "retinopathy_grade"]]
    return table.assign(retinopathy=(table["retinopathy_grade"] > 0).map({False: "no", True: "yes"}))


def run_command(*arguments: object) -> None:
    cli.main(list(map(str, arguments)), standalone_mode=False)


def load_datasets(data: Path, store: Path) -> None:
    """Measure the three datasets into `store`, with their metadata. Photographs that it already has are skipped."""
    for dataset, read_metadata in {"PAPILA": read_papila, "HRF": read_hrf, "DeepDRiD-full": read_deepdrid}.items():
        metadata = read_metadata(data / dataset)
        names = set(metadata["image"])
        paths = sorted(path for path in (data / dataset / "images").iterdir() if path.stem in names)
        with TemporaryDirectory() as directory:
            table = Path(directory, "metadata.csv")
            metadata.to_csv(table, index=False)
            run_command("run", *paths, "--dataset", dataset, "--metadata", table, "--jobs", 1, "--db", store)


def describe_result(finding: Finding, association: Association) -> list[object]:
    """Return the cells of the estimate, its heterogeneity and the verdict."""
    coefficient = association.pooled.coefficient
    if coefficient is None:
        return ["", "", f"no estimate: {association.pooled.reason}"]
    low, high = coefficient.interval
    verdict = "inconclusive"
    if not low <= 0 <= high:
        verdict = "replicated" if coefficient.estimate * finding.expected_sign > 0 else "contradicted"
    heterogeneity = f"{association.heterogeneity.i_squared:.0%}" if association.heterogeneity else ""
    return [f"{coefficient.estimate:+.1f} ({low:+.1f} to {high:+.1f})", heterogeneity, verdict]


def tabulate_findings(store: Path) -> Rows:
    yield ["Finding", "Data", "Exposure", "Also adjusted for", "People", "µm (95% CI)", "I²", "Result"]
    with retigraph.connect(store) as connection:
        for finding in FINDINGS:
            (association,) = compute_associations(
                connection.database, finding.datasets, finding.exposure, [finding.measure], finding.adjust
            ).associations
            yield [
                finding.description,
                " + ".join(finding.datasets),
                f"`{finding.exposure}`",
                ", ".join(finding.adjust),
                association.pooled.subject_count,
                *describe_result(finding, association),
            ]


def tabulate_samples(store: Path) -> Rows:
    yield ["Data", "People", "Photographs", "Gradable", "With CRAE and CRVE", "Cameras"]
    with retigraph.connect(store) as connection:
        counts = connection.query(
            """MATCH (i:Image) WHERE i.dataset IN ['PAPILA', 'HRF', 'DeepDRiD-full']
            RETURN i.dataset AS dataset, count(DISTINCT i.subject), count(*), count(nullIf(i.gradable, false)),
                count(CASE WHEN i.gradable THEN i.crae_um + i.crve_um END), count(DISTINCT i.camera)
            ORDER BY dataset"""
        )
    yield from counts.to_numpy().tolist()


def build_tables(data: Path, store: Path | None = None) -> Tables:
    with ExitStack() as cleanup:
        if store is None:
            store = Path(cleanup.enter_context(TemporaryDirectory()), "db")
            cleanup.callback(run_command, "db", "stop", "--db", store)
        load_datasets(data, store)
        yield "samples", list(tabulate_samples(store))
        yield "findings", list(tabulate_findings(store))


if __name__ == "__main__":
    run_benchmark(__doc__, build_tables, store="keep the store here, or resume from it")
