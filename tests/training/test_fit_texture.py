"""The texture classifier's training command runs, and its weights separate its classes."""

import json

import numpy as np
import pytest

from retigraph.ingest.segmentation.texture import classify_texture
from tests.quick import write_image

pytest.importorskip("sklearn")

from training import fit_texture


def test_fitted_weights_classify_training_examples(photograph, tmp_path, monkeypatch):
    images = {"flash": photograph[::3, ::3], fit_texture.LASER_DATASET: photograph[::3, ::3, [0, 0, 1]]}
    for dataset, rgb in images.items():
        write_image(tmp_path / dataset / "images" / "a.png", rgb)
        (tmp_path / dataset / "split.csv").write_text("id,split\na,train\n")
    monkeypatch.setattr(fit_texture, "PAIR_COUNTS", dict.fromkeys(images, 6))
    monkeypatch.setattr(fit_texture, "PHANTOM_COUNT", 1)
    fit_texture.train_classifier(tmp_path, tmp_path / "texture.json")
    weights = {name: np.array(values) for name, values in json.loads((tmp_path / "texture.json").read_text()).items()}
    for dataset in images:
        features, expected = fit_texture.make_examples(tmp_path / dataset, 6)
        assert [np.argmax(classify_texture(row, weights)) for row in features] == expected.tolist()
