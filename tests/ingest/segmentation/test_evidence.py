import numpy as np
import pytest

from retigraph.ingest.reading.field import compute_frame, find_field, resample_to_frame
from retigraph.ingest.reading.masks import Masks
from retigraph.ingest.segmentation.evidence import gather_evidence
from retigraph.ingest.segmentation.overview import predict_overview


@pytest.mark.parametrize(("row_step", "column_step"), [(1, -1), (-1, -1)])
def test_evidence_is_equivariant_to_mirroring_and_half_turns(photograph, row_step, column_step):
    frame = compute_frame(find_field(photograph))
    rgb = resample_to_frame(photograph, frame)
    field = np.ones((frame.height, frame.width), np.uint8)
    original, flipped = (
        gather_evidence(view, field, frame, Masks(), predict_overview(view, frame))
        for view in (rgb, rgb[::row_step, ::column_step].copy())
    )
    assert original.vessel.max() > 0.9
    for name, expected in vars(original).items():
        assert np.array_equal(getattr(flipped, name)[::row_step, ::column_step], expected)
