"""The ingest pipeline, from a photograph's pixels to its vessel graph."""

from dataclasses import replace

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels
from retigraph.core.errors import NotARetinaError
from retigraph.core.rasters import fill_polygon
from retigraph.graph import Kind, Scene, VesselGraph
from retigraph.ingest.reading.annotations import remove_annotations
from retigraph.ingest.reading.field import compute_frame, find_fields, resample_to_frame
from retigraph.ingest.reading.masks import Masks
from retigraph.ingest.segmentation.appearance import measure_appearance, measure_shadow_fraction
from retigraph.ingest.segmentation.disc import find_disc
from retigraph.ingest.segmentation.disc_and_cup import NOT_COLOUR, DiscAndCup, is_flash_photograph, outline_disc_and_cup
from retigraph.ingest.segmentation.evidence import Evidence, gather_evidence
from retigraph.ingest.segmentation.flaws import measure_flaws
from retigraph.ingest.segmentation.kind import classify_kind, shows_vessels
from retigraph.ingest.segmentation.overview import predict_overview
from retigraph.ingest.tracing.centrelines import fit_centrelines, sample_points
from retigraph.ingest.tracing.features import compute_segment_features
from retigraph.ingest.tracing.mask_encoding import encode_mask
from retigraph.ingest.tracing.pipeline import trace_vessels
from retigraph.ingest.widths.measure import measure_widths_and_background

MIN_FIELD_DIAMETER_PX = 150
MAX_VESSEL_FRACTION_OUTSIDE_FIELD = 0.02  # of the user's vessel mask


def build_graph(photograph: Pixels, masks: Masks | None = None) -> VesselGraph:
    """Return the vessel graph of `photograph`, RGB bytes of shape (rows, columns, 3).

    Raises
    ------
    InputError
        If the picture is not a fundus photograph and `masks` has no vessels, or if it has too many segments.
    """
    masks = masks or Masks()
    photograph, annotated_fraction = remove_annotations(photograph) if masks.classes is None else (photograph, 0)
    scene, rgb, field, evidence = segment_photograph(photograph, masks)
    scene = replace(scene, appearance=scene.appearance | {"annotated_fraction": float(annotated_fraction)})
    return build_graph_from_evidence(photograph, masks, scene, rgb, field, evidence)


def build_graph_from_evidence(
    photograph: Pixels, masks: Masks, scene: Scene, rgb: Pixels, field: Pixels, evidence: Evidence
) -> VesselGraph:
    """Trace and measure the vessels. `scene`, `rgb`, `field` and `evidence` are the result of `segment_photograph`."""
    frame = scene.frame
    strands, maps, vessel_mask = trace_vessels(scene, field, evidence)
    lines = fit_centrelines(strands, maps)
    points = sample_points(lines, maps, frame, rgb, field)
    widths, background = measure_widths_and_background(lines, frame, photograph, masks.vessels)
    points["width"] = widths
    points["surround"] = np.rint(background)
    junctions = frame.to_photograph(lines.junctions)
    features = compute_segment_features(lines, rgb)
    mask = encode_mask(vessel_mask, evidence, scene.has_vessel_mask)
    return VesselGraph(scene, junctions, lines.ends, lines.point_groups, points, features, mask)


def segment_photograph(photograph: Pixels, masks: Masks) -> tuple[Scene, Pixels, Pixels, Evidence]:
    """Run the networks on `photograph`.

    Returns the scene and, resampled to its frame, the photograph, the 0/1 mask of the field of view and the evidence.
    """
    height, width = photograph.shape[:2]
    outline, field_count = find_fields(photograph)
    outline = select_field_outline(outline, (height, width), masks.vessels)
    frame = compute_frame(outline)
    field = fill_polygon(frame.from_photograph(outline @ (1, 1j)), (frame.height, frame.width))
    rgb = resample_to_frame(photograph, frame)
    rgb = cv2.bitwise_and(rgb, rgb, mask=field)
    overview = predict_overview(rgb, frame)
    evidence = gather_evidence(rgb, field, frame, masks, overview)
    is_user_disc = masks.disc is not None
    disc = find_disc(evidence.disc, evidence.vessel, field, frame, is_user_disc)
    appearance = measure_appearance(rgb, field, evidence, frame, disc, measure_shadow_fraction(photograph, outline))
    kind = classify_kind(appearance, disc, outline)
    if kind == Kind.OTHER and masks.vessels is None:
        raise NotARetinaError(Kind.OTHER)
    if masks.vessels is None and disc is None and not shows_vessels(appearance, disc):
        evidence = replace(evidence, vessel=0 * evidence.vessel)  # the network's response is noise
    outlines = DiscAndCup(disc, cup_missing_reason=NOT_COLOUR)
    if is_flash_photograph(kind, appearance["disc_glow"]):
        outlines = outline_disc_and_cup(rgb, field, frame, disc, kind, overview.as_left_eye, is_user_disc)
    scene = Scene(
        width=width,
        height=height,
        frame=frame,
        field=tuple((x, y) for x, y in outline.tolist()),
        disc=outlines.disc,
        cup=outlines.cup,
        cup_missing_reason=outlines.cup_missing_reason,
        fovea=overview.fovea,
        kind=kind,
        appearance=appearance | measure_flaws(outline, field_count, frame, outlines.disc, evidence),
        given=list_mask_roles(masks),
        good_log_odds=overview.good_log_odds,
        clarity_log_odds=overview.clarity_log_odds,
        upside_down_log_odds=overview.upside_down_log_odds,
        temporal_right_log_odds=overview.temporal_right_log_odds,
    )
    return scene, rgb, field, evidence


def list_mask_roles(masks: Masks) -> tuple[str, ...]:
    """Return which of `vessels`, `av` and `disc` the user gave."""
    masks_by_role = {"vessels": masks.vessels, "av": masks.classes, "disc": masks.disc}
    return tuple(role for role, mask in masks_by_role.items() if mask is not None)


def select_field_outline(outline: Floats, shape: tuple[int, int], vessel_mask: Pixels | None) -> Floats:
    """Return the lit field's `outline`, or the border of the image if `outline` excludes part of `vessel_mask`."""
    is_large_enough = len(outline) > 2 and np.ptp(outline, axis=0).min() >= MIN_FIELD_DIAMETER_PX
    if vessel_mask is None:
        if not is_large_enough:
            raise NotARetinaError(f"{Kind.OTHER}: it has no lit field of view")
        return outline
    if is_large_enough:
        is_vessel = vessel_mask[::4, ::4] > 0
        is_outside = fill_polygon(outline @ (1, 1j) / 4, is_vessel.shape) == 0
        if (is_vessel & is_outside).sum() <= MAX_VESSEL_FRACTION_OUTSIDE_FIELD * is_vessel.sum():
            return outline
    right = shape[1] - 1
    bottom = shape[0] - 1
    return np.array([[0, 0], [right, 0], [right, bottom], [0, bottom]], float)
