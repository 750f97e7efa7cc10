"""One split of a public dataset, with each photograph analysed once and each pair compared once."""

import pickle
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

import pandas as pd

from retigraph.analysis.matching.comparison import PairComparison, compare_records
from retigraph.core.arrays import Pixels
from retigraph.graph import VesselGraph
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.record import Record
from retigraph.workflows.measure import analyse_record
from retigraph.workflows.result import Result
from training.datasets import find_photograph_path, read_image_ids

GRAPHS_HELP = "a directory in which graphs are cached, as DATASET/ID.pkl; empty it when ingest changes"


def analyse_as_result(graph: VesselGraph) -> Result:
    """Analyse `graph` by the default method."""
    return analyse_record(Record.from_properties({"image": "photograph"}, graph=graph))


class Photographs:
    """The photographs of `split` in `directory`. Their graphs are cached under `graph_directory`, if it is given."""

    def __init__(self, directory: Path, graph_directory: Path | None = None, split: str = "test") -> None:
        self.directory = directory
        self.graph_directory = graph_directory
        self.ids = read_image_ids(directory, split)
        self.get_result: Callable[[str], Result] = cache(lambda image_id: analyse_as_result(self.load_graph(image_id)))
        self.get_comparison: Callable[[str, str], PairComparison | None] = cache(
            lambda first, second: compare_records(self.get_result(first), self.get_result(second))
        )

    def read_pixels(self, image_id: str) -> Pixels:
        """Return the photograph `image_id` in RGB."""
        return read_photograph(find_photograph_path(self.directory, image_id)).rgb

    def load_graph(self, image_id: str) -> VesselGraph:
        """Return the graph of `image_id`, from the cache if it is there."""
        if self.graph_directory is None:
            return build_graph(self.read_pixels(image_id))
        path = self.graph_directory / self.directory.name / f"{image_id}.pkl"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(build_graph(self.read_pixels(image_id))))
        graph: VesselGraph = pickle.loads(path.read_bytes())
        return graph

    def read_table(self, name: str) -> pd.DataFrame:
        """Return the rows of the dataset's file `name` that belong to this split, indexed by `id`."""
        table = pd.read_csv(self.directory / name, dtype={"id": str}, index_col="id")
        return table[table.index.isin(self.ids)]

    @cached_property
    def identities(self) -> pd.DataFrame:
        """The `eye_id` and `person_id` of each photograph: from `eyes.csv`, or else from the start of its id."""
        prefixes = pd.Series([image_id.split("_")[0] for image_id in self.ids], self.ids)
        listed = self.read_table("eyes.csv") if (self.directory / "eyes.csv").exists() else pd.DataFrame()
        eye_ids = listed.get("eye", prefixes)
        return pd.DataFrame({"eye_id": eye_ids, "person_id": listed.get("person", eye_ids)}, self.ids)

    @cached_property
    def values(self) -> pd.DataFrame:
        """A row for each photograph, with its values and its `identities`."""
        return pd.DataFrame([self.get_result(image_id).values for image_id in self.ids], self.ids).join(self.identities)

    @property
    def gradable_values(self) -> pd.DataFrame:
        """The rows of `values` that pass the quality gate."""
        return self.values[self.values["gradable"]]
