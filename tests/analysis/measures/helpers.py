"""Measurement of a phantom with corrections set directly on its `Vasculature`."""

from dataclasses import replace

import numpy as np

from retigraph.analysis.labelling import label_trees
from retigraph.analysis.measures.orientation import estimate_orientation
from retigraph.analysis.measures.tables import measure_vasculature
from retigraph.core.options import DEFAULT_METHOD


def measure_corrected(analysis, **corrections):
    """Measure `analysis` again, with the given fields of its vasculature replaced."""
    vasculature = replace(analysis.vasculature, **corrections)
    return measure_vasculature(vasculature, label_trees(vasculature, DEFAULT_METHOD), estimate_orientation(vasculature))


def locate_from_disc(analysis, distance_dd, degrees=0):
    """Return the pixel position at `distance_dd` from the disc's centre, `degrees` clockwise from the right."""
    vasculature = analysis.vasculature
    return vasculature.centre + distance_dd * vasculature.disc_diameter_px * complex(np.exp(1j * np.radians(degrees)))
