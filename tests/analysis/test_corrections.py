"""Each kind of correction, on phantoms of known geometry and on the demo photograph."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from retigraph import InputError
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.corrections import format1
from retigraph.analysis.corrections.anchors import AnchorIndex
from retigraph.analysis.corrections.builders import create_context
from retigraph.analysis.corrections.registry import EDIT_CLASSES, decode_edit
from retigraph.analysis.corrections.validation import SegmentError
from retigraph.core.options import DEFAULT_METHOD, METHODS
from retigraph.correction import Correction, CorrectionKind
from retigraph.graph import ARTERY, VEIN, Disc
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import Masks
from retigraph.output.zone_b_vessels import list_zone_b_vessels
from retigraph.record import Provenance, Record
from retigraph.workflows.correcting import correct_result, find_possible_joins
from retigraph.workflows.measure import analyse_record
from tests import phantoms
from tests.known_answers import covers_columns
from tests.phantoms import CENTRE, Vessel, make_ray

SIDE_PX = 700
DISC_DIAMETER_PX = phantoms.DISC_DIAMETER * SIDE_PX
OPPOSITE_LABELS = {"artery": "vein", "vein": "artery"}
UNLABELLED_CLASS = 4
BIFURCATION = CENTRE + 0.3 * np.exp(1j * np.radians(7))
BRANCH = Vessel(make_ray(50, 0, 0.1, BIFURCATION), 0.006, ARTERY)
BRANCH_XY = BRANCH.path[120] * SIDE_PX


def analyse_with_edits(graph, edits=(), method=DEFAULT_METHOD):
    return analyse_record(Record(provenance=Provenance(ingest_model=""), graph=graph, edits=edits), method)


def apply_correction(result, kind, **arguments):
    """Correct `result`, and check that the correction is unchanged by storage."""
    corrected = correct_result(result, kind, arguments)
    correction = corrected.edits[-1]
    assert Correction.from_properties(correction.to_properties()) == correction
    assert vars(decode_edit(correction)) == correction.value
    return corrected


def analyse_phantom(vessels):
    return analyse_with_edits(build_graph(*phantoms.draw_phantom(vessels, SIDE_PX)))


def get_ray_position(degrees, radius):
    """Return the pixel position on a phantom's ray. `radius` is a fraction of the side."""
    return (CENTRE + radius * np.exp(1j * np.radians(degrees))) * SIDE_PX - 0.5 - 0.5j


def get_ray_points(degrees, *radii):
    return [[xy.real, xy.imag] for xy in (get_ray_position(degrees, radius) for radius in radii)]


def find_segment(result, xy):
    graph = create_context(result).graph
    return result.tables["segments"][graph.point_groups.group_ids[np.abs(graph.xy - xy).argmin()]]


def find_ray_segment(result, degrees, radius):
    return find_segment(result, get_ray_position(degrees, radius))


def find_bifurcation(result):
    return int(np.abs(create_context(result).graph.junctions - BIFURCATION * SIDE_PX).argmin())


@pytest.fixture(scope="module")
def star():
    """Arteries at 7, 67... degrees and veins between them, with a branch on the first artery."""
    return analyse_phantom([*phantoms.make_star(), BRANCH])


@pytest.fixture(scope="module")
def incomplete_star():
    """`star` without its branch and its vein at 37 degrees, and with a gap in the artery at 67 degrees."""
    vessels = phantoms.make_star()
    fragments = [replace(vessels[1], path=make_ray(67, *radii)) for radii in ((0.035, 0.25), (0.36, 0.45))]
    return analyse_phantom([vessels[0], *fragments, *vessels[2:6], *vessels[7:]])


@pytest.fixture(scope="module")
def demo(graph):
    return analyse_with_edits(graph)


@pytest.fixture(scope="module", params=["recompressed", "swapped mask"])
def other_demo_graph(request, photograph, graph):
    """The demo photograph's graph after JPEG compression, or from a mask with arteries and veins swapped."""
    if request.param == "recompressed":
        encoded = cv2.imencode(".jpg", photograph, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
        return build_graph(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    swap = np.array([0, VEIN, ARTERY, ARTERY | VEIN, UNLABELLED_CLASS], np.uint8)
    classes = swap[analyse_graph(graph).rasterise_labels().classes]
    return build_graph(photograph, Masks((classes > 0) * np.uint8(255), classes))


def test_every_kind_has_a_class():
    assert list(EDIT_CLASSES) == list(CorrectionKind)


def test_anchor_resolves_to_its_own_segment_even_on_a_shared_centreline(graph):
    index = AnchorIndex(graph)
    ends = np.sort(graph.ends, axis=1)
    duplicates = np.flatnonzero((ends[1:] == ends[:-1]).all(axis=1))
    margins = np.array([line["artery_margin"] for line in index.encode_segments(np.arange(len(ends)))])
    shared = duplicates[margins[duplicates] * margins[duplicates + 1] < -0.5]
    assert len(shared)
    for segment in (*shared, *shared + 1, *np.flatnonzero(index.length_px > 5)[::7]):
        match = index.resolve_anchor(index.create_anchor(np.array([segment])))
        assert match.is_found
        assert match.targets.tolist() == [segment]


@pytest.mark.parametrize("method", METHODS)
def test_tree_label_covers_the_same_segments_under_every_method(demo, method):
    label = OPPOSITE_LABELS[demo.tables["trees"][0]["label"]]
    edits = apply_correction(demo, "label", tree=1, label=label).edits
    result = analyse_with_edits(demo.graph, edits, method)
    corrected_trees = [row for row in result.tables["trees"] if row["corrected"]]
    is_corrected = np.isin(create_context(result).tree_ids, [row["id"] for row in corrected_trees])
    assert (is_corrected == (create_context(demo).tree_ids == 1)).all()
    assert {row["label"] for row in corrected_trees} == {label}


def test_tree_label_transfers_to_another_graph_without_its_neighbours(demo, other_demo_graph):
    edits = apply_correction(demo, "label", tree=1, label="unknown").edits
    before = analyse_graph(demo.graph).rasterise_labels()
    after = analyse_graph(other_demo_graph, corrections=edits).rasterise_labels()
    is_in_both = (before.trees > 0) & (after.trees > 0)
    is_relabelled = after.classes == UNLABELLED_CLASS
    opposite_class = ARTERY if demo.tables["trees"][0]["label"] == "vein" else VEIN
    assert is_relabelled[is_in_both & (before.trees == 1)].mean() > 0.95
    assert is_relabelled[is_in_both & (before.classes == opposite_class)].mean() < 0.02


@covers_columns("images", "corrections", "lost_corrections")
def test_correction_is_lost_without_its_vessel_and_applies_when_it_returns(star, incomplete_star):
    relabelled = apply_correction(star, "label", tree=find_ray_segment(star, 37, 0.3)["tree"], label="artery")
    edits = apply_correction(relabelled, "gradable", gradable=False).edits
    assert "4 o'clock" in edits[0].summary
    assert "vein to artery" in edits[0].summary
    lost = analyse_with_edits(incomplete_star.graph, edits)
    assert (lost.corrections, lost.lost_corrections) == (1, edits[0].summary)
    assert [edit.in_force for edit in lost.edits] == [False, True]
    assert lost.avr == incomplete_star.avr
    restored = analyse_with_edits(star.graph, lost.edits)
    assert (restored.corrections, restored.lost_corrections, restored.zone_b_arteries) == (2, None, 7)


def test_branch_label_leaves_the_trunk_unchanged(star):
    result = apply_correction(star, "branch", segment=find_segment(star, BRANCH_XY)["id"], label="vein")
    assert find_segment(result, BRANCH_XY)["label"] == "vein"
    assert [find_ray_segment(result, 7, radius)["label"] for radius in (0.2, 0.4)] == ["artery", "artery"]
    assert result.trees == star.trees + 1
    assert result.avr == star.avr


def test_regrouping_spreads_a_branch_label_unless_the_trunk_has_another(star):
    junction = find_bifurcation(star)
    groups = [create_context(star).list_junction_segments(junction)]
    detached = apply_correction(star, "branch", segment=find_segment(star, BRANCH_XY)["id"], label="vein")
    merged = apply_correction(detached, "regroup", junction=junction, groups=groups)
    assert merged.trees == star.trees
    assert find_segment(merged, BRANCH_XY)["label"] == "vein"
    conflicting = apply_correction(detached, "label", tree=find_ray_segment(detached, 7, 0.2)["tree"], label="artery")
    with pytest.raises(InputError, match="give the branch its label first"):
        apply_correction(conflicting, "regroup", junction=junction, groups=groups)


def test_random_regrouping_gives_the_requested_trees_or_is_rejected(demo):
    context = create_context(demo)
    rng = np.random.default_rng(0)
    junctions = [row["id"] for row in demo.tables["junctions"] if len(context.list_junction_segments(row["id"])) > 2]
    accepted_count = 0
    rejected_count = 0
    for junction in rng.permutation(junctions).tolist():
        if accepted_count >= 5 and rejected_count:
            break
        segments = np.array(context.list_junction_segments(junction))
        group_indices = rng.integers(2, size=len(segments))
        groups = [segments[group_indices == index].tolist() for index in np.unique(group_indices)]
        try:
            result = apply_correction(demo, "regroup", junction=junction, groups=groups)
        except InputError:
            rejected_count += 1
            continue
        accepted_count += 1
        assert sorted(create_context(result).group_by_tree(segments.tolist())) == sorted(groups)
        assert sorted(context.group_by_tree(segments.tolist())) != sorted(groups)
    assert accepted_count >= 5
    assert rejected_count


def test_regrouping_two_daughters_without_their_trunk_is_rejected_with_that_reason(star):
    daughters = [find_segment(star, BRANCH_XY)["id"], find_ray_segment(star, 7, 0.4)["id"]]
    with pytest.raises(SegmentError, match="no segment feeds them") as raised:
        apply_correction(star, "regroup", junction=find_bifurcation(star), groups=[daughters])
    names = dict(zip(daughters, ("arm A", "arm C"), strict=True))
    assert raised.value.format_message(names.get).startswith("arm A and arm C cannot be one tree")


def test_regrouping_detaches_a_branch_that_touches_its_tree_twice():
    loop = get_ray_position(7, 0.3) / SIDE_PX + 0.06 * np.exp(1j * np.radians(7 + np.linspace(180, 0, 200)))
    before = analyse_phantom([Vessel(make_ray(7), 0.012, ARTERY), Vessel(loop, 0.006, ARTERY)])
    context = create_context(before)
    loop_segment = find_segment(before, loop[100] * SIDE_PX)["id"]
    junction = context.get_proximal_junction(loop_segment)
    others = [segment for segment in context.list_junction_segments(junction) if segment != loop_segment]
    after = apply_correction(before, "regroup", junction=junction, groups=[others])
    assert (before.trees, after.trees) == (1, 2)
    assert (create_context(after).tree_ids == 2).sum() == 1


def test_join_adds_a_bridge_only_to_a_graph_with_the_gap(star, incomplete_star):
    proximal = find_ray_segment(incomplete_star, 67, 0.2)["id"]
    distal = find_ray_segment(incomplete_star, 67, 0.42)["id"]
    joined = apply_correction(incomplete_star, "join", segment=distal, other=proximal)
    assert joined.trees == incomplete_star.trees - 1
    assert len(joined.tables["segments"]) == len(incomplete_star.tables["segments"]) + 1
    assert joined.avr == incomplete_star.avr
    bridge = find_ray_segment(joined, 67, 0.3)
    assert (bridge["label"], bridge["width_px"]) == ("artery", None)
    complete = analyse_with_edits(star.graph, joined.edits)
    assert (complete.corrections, complete.trees) == (1, star.trees)
    assert create_context(complete).graph is star.graph


def test_every_suggested_join_succeeds_and_the_same_label_comes_first(demo):
    context = create_context(demo)
    suggestion_count = 0
    for tree in demo.tables["trees"][-2:]:
        segment = context.trace_to_root(int(np.flatnonzero(context.tree_ids == tree["id"])[0]))[-1]
        others = list(find_possible_joins(demo, segment))
        has_other_label = [context.labels[other] != context.labels[segment] for other in others]
        assert has_other_label == sorted(has_other_label)
        for other in others:
            tree_ids = create_context(apply_correction(demo, "join", segment=segment, other=other)).tree_ids
            assert tree_ids[segment] == tree_ids[other]
        suggestion_count += len(others)
    assert suggestion_count


def test_drawn_vessel_counts_once_whether_or_not_the_graph_has_it(star, incomplete_star):
    width_px = find_ray_segment(star, 37, 0.18)["zone_b_width_px"]
    points = get_ray_points(37, 0.06, 0.2, 0.3, 0.45)
    drawn = apply_correction(incomplete_star, "draw", points=points, label="vein", width_px=width_px)
    assert (incomplete_star.zone_b_veins, drawn.zone_b_veins) == (5, 6)
    assert drawn.avr == pytest.approx(star.avr, rel=0.003)
    complete = analyse_with_edits(star.graph, drawn.edits)
    assert (complete.corrections, complete.zone_b_veins, complete.avr) == (1, 6, star.avr)
    with pytest.raises(InputError, match="traced already"):
        apply_correction(star, "draw", points=get_ray_points(37, 0.1, 0.4), label="vein", width_px=width_px)


def test_drawn_branch_splits_its_trunk_and_an_earlier_width_covers_both_parts(incomplete_star):
    trunk = find_ray_segment(incomplete_star, 7, 0.3)["id"]
    resized = apply_correction(incomplete_star, "width", segment=trunk, width_px=9)
    points = [[xy.real, xy.imag] for xy in BRANCH.path[[0, -1]] * SIDE_PX]
    result = apply_correction(resized, "draw", points=points, label="artery", width_px=4)
    branch = find_segment(result, BRANCH_XY)
    proximal = find_ray_segment(result, 7, 0.2)
    distal = find_ray_segment(result, 7, 0.4)
    assert [branch["parent"], distal["parent"]] == [proximal["id"]] * 2
    assert [row["width_px"] for row in (branch, proximal, distal)] == pytest.approx([4, 9, 9], rel=0.01)
    assert (result.trees, result.bifurcations) == (incomplete_star.trees, incomplete_star.bifurcations + 1)


def test_vessel_drawn_from_inside_zone_b_counts_and_changes_no_other_width(demo):
    direction = np.exp(1j * np.angle(complex(demo.fovea_x - demo.disc_x, demo.fovea_y - demo.disc_y)))
    ends = complex(demo.disc_x, demo.disc_y) + demo.disc_diameter_px * np.array([1.2, 1.8]) * direction
    result = apply_correction(demo, "draw", points=[[xy.real, xy.imag] for xy in ends], label="artery", width_px=10)
    assert result.artery_widths_px == sorted([10, *demo.artery_widths_px], reverse=True)
    assert result.vein_widths_px == demo.vein_widths_px


def test_setting_one_width_changes_no_other(demo):
    vessel = list_zone_b_vessels(demo)[2]
    result = apply_correction(demo, "width", segment=vessel.segments[0], width_px=5)
    assert result.artery_widths_px == sorted([5, *demo.artery_widths_px[:2], *demo.artery_widths_px[3:]], reverse=True)
    assert result.vein_widths_px == demo.vein_widths_px


def test_vessel_drawn_over_a_dropped_segment_is_not_dropped(star, incomplete_star):
    dropped = apply_correction(star, "drop", segment=find_ray_segment(star, 37, 0.3)["id"])
    drawn = apply_correction(dropped, "draw", points=get_ray_points(37.5, 0.08, 0.45), label="vein", width_px=10)
    transferred = analyse_with_edits(incomplete_star.graph, drawn.edits)
    assert [result.zone_b_veins for result in (dropped, drawn, transferred)] == [5, 6, 6]
    assert [edit.in_force for edit in transferred.edits] == [False, True]


def test_width_and_exclusion_change_the_equivalents(star):
    widest = find_ray_segment(star, 7, 0.18)["id"]
    resized = apply_correction(star, "width", segment=widest, width_px=8.5)
    assert resized.artery_widths_px == pytest.approx([8.5, *star.artery_widths_px[1:]])
    excluded = apply_correction(star, "exclude", segment=find_ray_segment(star, 7, 0.4)["id"])
    assert excluded.artery_widths_px == star.artery_widths_px[1:]
    assert [(vessel.tag, vessel.in_avr) for vessel in list_zone_b_vessels(excluded) if vessel.excluded] == [
        ("A1", False)
    ]
    assert apply_correction(excluded, "exclude", segment=widest, excluded=False).avr == star.avr


def test_displayed_edges_lie_on_the_vessel_edges_in_zone_b(star):
    vessels = list_zone_b_vessels(star.with_properties({"um_per_px": 10.0}))
    assert [vessel.tag for vessel in vessels] == [f"{letter}{rank}" for letter in "AV" for rank in range(1, 7)]
    expected_width_px = phantoms.ARTERY_WIDTHS[0] * SIDE_PX
    aligned = (np.concatenate(vessels[0].edges) - get_ray_position(0, 0)) * np.exp(-1j * np.radians(7))
    assert np.abs(aligned.imag) == pytest.approx(expected_width_px / 2, abs=0.6)
    assert [aligned.real.min(), aligned.real.max()] == pytest.approx([DISC_DIAMETER_PX, 1.5 * DISC_DIAMETER_PX], abs=3)
    assert vessels[0].width_um == pytest.approx(10 * expected_width_px, rel=0.05)


@covers_columns("images", "graded_eye")
def test_fovea_eye_and_orientation_determine_the_quadrants(star):
    with_fovea = apply_correction(star, "fovea", x=610, y=350)
    left = apply_correction(with_fovea, "eye", eye="left")
    assert (left.fovea_x, left.fovea_y, left.graded_eye, left.upside_down) == (610, 350, "left", False)
    assert find_ray_segment(left, 37, 0.2)["quadrant"] == "inferior temporal"
    inverted = apply_correction(with_fovea, "orientation", upside_down=True)
    assert find_ray_segment(inverted, 37, 0.2)["quadrant"] == "superior temporal"
    assert inverted.graded_eye is None


def test_cup_is_set_removed_and_discarded_when_the_disc_moves_away(star):
    with_cup = apply_correction(star, "cup", x=350, y=350, diameter=DISC_DIAMETER_PX / 2)
    assert with_cup.build_vasculature().cup == Disc(350, 350, DISC_DIAMETER_PX / 2)
    removed = apply_correction(with_cup, "cup", visible=False).build_vasculature()
    assert (removed.cup, removed.cup_missing_reason) == (None, "a grader found no visible cup")
    moved = apply_correction(with_cup, "disc", x=450, y=350, diameter=DISC_DIAMETER_PX).build_vasculature()
    assert (moved.cup, moved.cup_missing_reason) == (None, "the cup does not fit in the corrected disc")


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("erase", {}, "one of label"),
        ("label", {"tree": 1}, "label takes tree, label"),
        ("label", {"tree": True, "label": "vein"}, "no tree"),
        ("label", {"tree": 1, "label": ["vein"]}, "one of artery"),
        ("regroup", {"junction": 0, "groups": [1, 2]}, "list of lists"),
        ("disc", {"x": -200, "y": 350, "diameter": 90}, "off the photograph"),
        ("disc", {"x": 5, "y": 5, "diameter": 90}, "field of view"),
        ("disc", {"x": 350, "y": 350, "diameter": float("nan")}, "must be a number"),
        ("cup", {"x": 450, "y": 350, "diameter": 40}, "within the disc"),
        ("cup", {"x": 350, "y": 350, "diameter": 120}, "pixels wide"),
        ("cup", {"x": 350, "y": 350}, "must be a number"),
        ("cup", {"diameter": 40, "visible": False}, "takes no x, y or diameter"),
        ("fovea", {"x": 360, "y": 350}, "more than one disc diameter"),
        ("draw", {"points": [[1, 2]], "label": "vein", "width_px": 3}, "2 to"),
        ("draw", {"points": [[300, 90], [300, 90]], "label": "vein", "width_px": 3}, "pixels long"),
        ("draw", {"points": [[300, 90], [200, 90]], "label": "vein", "width_px": 120}, "pixels wide"),
        ("orientation", {"upside_down": "no"}, "true or false"),
    ],
)
def test_invalid_arguments_are_rejected_with_the_reason(star, kind, arguments, message):
    with pytest.raises(InputError, match=message):
        apply_correction(star, kind, **arguments)


def test_format_1_corrections_are_anchored_to_their_own_graph(star):
    junction = find_bifurcation(star)
    branch = find_segment(star, BRANCH_XY)["id"]
    arms = create_context(star).list_junction_segments(junction)
    old_edits = [
        Correction("label", {"segments": [find_ray_segment(star, 97, 0.3)["id"]], "label": "artery"}, "vein"),
        Correction("regroup", {"junction": junction, "groups": [[arm for arm in arms if arm != branch]]}, [arms]),
        Correction("drop", {"segment": find_ray_segment(star, 157, 0.3)["id"]}, "vein"),
        Correction("gradable", {"gradable": False}, True),
    ]
    new_edits = format1.anchor_corrections(star.graph, old_edits)
    assert format1.anchor_corrections(star.graph, new_edits) == new_edits
    result = analyse_with_edits(star.graph, new_edits)
    assert (result.corrections, result.zone_b_arteries, result.zone_b_veins, result.gradable) == (4, 7, 4, False)
    assert (create_context(result).tree_ids == result.tables["segments"][branch]["tree"]).sum() == 1
    orphaned = analyse_with_edits(star.graph, list(map(format1.mark_orphaned, old_edits)))
    assert (orphaned.corrections, orphaned.avr, orphaned.gradable) == (0, star.avr, star.gradable)
