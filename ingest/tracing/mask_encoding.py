"""Encode the traced vessels' probabilities and classes as the mask that the graph stores."""

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels
from retigraph.graph import ARTERY, VEIN, pack_mask
from retigraph.ingest.segmentation.evidence import Evidence

# The network outlines vessels, and arteries most, wider than graders do. These offsets to its log odds were chosen on
# the validation photographs. Tracing does not use them, because it would lose faint vessels.
VEIN_LOGIT_OFFSET = -0.15
ARTERY_LOGIT_OFFSET = -0.3


def calibrate_probability(vessel: Floats, artery: Floats) -> Floats:
    """Offset the log odds of the network's `vessel` probability, interpolating by the `artery` probability."""
    odds_factor = np.exp(VEIN_LOGIT_OFFSET + (ARTERY_LOGIT_OFFSET - VEIN_LOGIT_OFFSET) * artery)
    return vessel * odds_factor / (vessel * odds_factor + 1 - vessel)


def encode_mask(vessel_mask: Pixels, evidence: Evidence, is_user_mask: bool) -> Pixels:
    """Return `VesselGraph.mask`: the evidence on the 0/1 `vessel_mask` and within one pixel of it."""
    indices = np.flatnonzero(cv2.dilate(vessel_mask, np.ones((3, 3), np.uint8)).view(bool))
    vessel, artery, vein = (plane.take(indices) for plane in (evidence.vessel, evidence.artery, evidence.vein))
    is_artery = (artery > 0.5) | (artery > vein)
    is_vein = (vein > 0.5) | (vein > artery)
    probability = vessel if is_user_mask else calibrate_probability(vessel, artery)
    mask = np.zeros(vessel_mask.shape, np.uint8)
    mask.ravel()[indices] = pack_mask(probability, is_artery * ARTERY | is_vein * VEIN)
    return mask
