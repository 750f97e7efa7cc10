"""The tables of docs/validation/reliability.md, from the test splits.

python -m benchmarks.reliability DATA [--update docs/validation/reliability.md] [--graphs DIRECTORY]
"""

from pathlib import Path

from benchmarks import agreement, repeats, two_fields
from benchmarks.common import Tables, run_benchmark
from benchmarks.photographs import GRAPHS_HELP, Photographs


def build_tables(data: Path, graphs: Path | None) -> Tables:
    """Yield each table with its name. `data` is the directory of datasets, and `graphs` that of cached graphs."""
    repeated = {name: Photographs(data / name, graphs) for name in ("RIDB", "FIRE", "Mexico")}
    yield "repeats", repeats.tabulate_image_measures(repeated)
    yield "intervals", repeats.tabulate_by_dataset(repeated, repeats.summarise_intervals)
    yield "arcades", repeats.tabulate_by_dataset(repeated, repeats.summarise_arcades)
    fields = Photographs(data / "DeepDRiD-full", graphs)
    yield "regions", two_fields.tabulate_regions(fields)
    yield "fovea", two_fields.tabulate_fovea(fields)
    labelled = {name: Photographs(data / name, graphs) for name in ("HRF", "LES-AV", "DRIVE")}
    yield "angles", agreement.tabulate_branching_angles(labelled["DRIVE"])
    yield "trees", agreement.tabulate_tree_tortuosity(labelled["HRF"])
    yield "ranks", agreement.tabulate_clinical_ranks(data / "RET-TORT")
    yield from agreement.build_mask_tables(labelled)
    yield "screening", repeats.tabulate_screening(Photographs(data / "DeepDRiD", graphs))


if __name__ == "__main__":
    run_benchmark(__doc__, build_tables, graphs=GRAPHS_HELP)
