import json

import numpy as np
import pytest

from retigraph.analysis.default.perceptron import load_weights, read_named_weights
from tests.labelled_datasets import write_labelled_dataset

pytest.importorskip("torch")
pytest.importorskip("onnx")

from training import fit_graph  # noqa: E402


def test_command_writes_finite_weights_with_the_shipped_row_names(tmp_path, monkeypatch, request):
    request.addfinalizer(load_weights.cache_clear)  # the command updates the cached weights in place
    write_labelled_dataset(tmp_path / "DRIVE", {"21": "train", "23": "train"})  # 23 is a validation image
    monkeypatch.setattr(fit_graph, "VALIDATION_DATASETS", ("DRIVE",))
    monkeypatch.setattr(fit_graph, "VIEW_COUNTS", {"DRIVE": 1})
    output = tmp_path / "weights.json"
    fit_graph.main([str(tmp_path), str(tmp_path / "work"), "--steps", "2", "--random-start", "--output", str(output)])
    fitted = json.loads(output.read_text())
    assert {name: list(rows) for name, rows in fitted.items()} == {
        name: list(rows) for name, rows in read_named_weights().items()
    }
    assert all(np.isfinite(list(rows.values())).all() for rows in fitted.values())
    assert fitted["arm_in"] != read_named_weights()["arm_in"]
