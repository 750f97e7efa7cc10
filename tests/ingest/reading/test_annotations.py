"""Drawn strokes are inpainted, and nothing else is."""

import cv2
import numpy as np
import pytest

from retigraph.core.rasters import fill_polygon
from retigraph.ingest.reading.annotations import remove_annotations
from training.variants import draw_annotations

COLOURS = {"green": (0, 200, 0), "blue": (0, 0, 255), "red": (255, 0, 0), "white": (255, 255, 255), "black": (0, 0, 0)}


@pytest.mark.parametrize("colour", COLOURS)
def test_strokes_are_inpainted(eye, colour):
    annotated = draw_annotations(eye.rgb, eye.scene.disc, COLOURS[colour])
    kernel = np.ones((len(annotated) // 10,) * 2, np.uint8)
    interior = cv2.erode(fill_polygon(eye.scene.outline, annotated.shape), kernel) > 0

    def count_changed_pixels(rgb):
        return np.count_nonzero(cv2.absdiff(rgb, eye.rgb).max(axis=2)[interior] > 40)

    assert count_changed_pixels(remove_annotations(annotated)[0]) < 0.1 * count_changed_pixels(annotated)


def test_photograph_without_strokes_is_not_copied(eye):
    assert remove_annotations(eye.rgb)[0] is eye.rgb


def test_dark_veins_are_not_inpainted(eye):
    darkened = np.where(eye.av[..., 2:] > 0, eye.rgb * np.float32([0.4, 0.15, 0.3]), eye.rgb).astype(np.uint8)
    assert remove_annotations(darkened)[1] == 0
