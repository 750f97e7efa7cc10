"""Retinal coordinates, regions and atlas maps of the star phantom, whose twelve straight vessels are known exactly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from retigraph.analysis.measures.orientation import estimate_orientation
from retigraph.analysis.measures.region_geometry import DISC_REGIONS, MACULAR_REGIONS, trace_region_outlines
from retigraph.catalogue.vasculature import REGIONS
from retigraph.core import atlas_map
from retigraph.graph import ARTERY, VEIN
from tests.analysis.measures.helpers import locate_from_disc, measure_corrected
from tests.known_answers import covers_columns
from tests.phantoms import CENTRE, DISC_DIAMETER, Vessel, analyse_as_left_eye, build_phantom_graph, make_star, make_wave

FOVEA_DISTANCE_DD = 2.0
MM_PER_DD = 4.76 / FOVEA_DISTANCE_DD
CLASS_CODES = {"vessel": (ARTERY, VEIN), "artery": (ARTERY,), "vein": (VEIN,)}


def select_degrees(xy, low, high):
    return (np.angle(xy, deg=True) - low) % 360 < high - low


def select_ring(xy, inner, outer):
    return (abs(xy) >= inner) & (abs(xy) < outer)


def to_millimetres(xy):
    return (xy - FOVEA_DISTANCE_DD) * MM_PER_DD


# Independent definitions of some regions, in retinal coordinates.
REGION_PREDICATES = {
    "macula": lambda xy: abs(to_millimetres(xy)) < 3,
    "macula_outer": lambda xy: select_ring(to_millimetres(xy), 1.5, 3),
    "macula_outer_nasal": lambda xy: (
        select_ring(to_millimetres(xy), 1.5, 3) & select_degrees(to_millimetres(xy), 135, 225)
    ),
    "superior_hemifield": lambda xy: (abs(xy - 1.3) < 1.9) & (xy.imag > 0) & (abs(xy) > 0.5),
    "inferior_hemifield": lambda xy: (abs(xy - 1.3) < 1.9) & (xy.imag < 0) & (abs(xy) > 0.5),
    "zone_b_superior_temporal": lambda xy: select_ring(xy, 1, 1.5) & select_degrees(xy, 0, 90),
    "zone_b_inferior_nasal": lambda xy: select_ring(xy, 1, 1.5) & select_degrees(xy, 180, 270),
    "zone_c_superior_nasal": lambda xy: select_ring(xy, 1, 2.5) & select_degrees(xy, 90, 180),
    "zone_c_inferior_temporal": lambda xy: select_ring(xy, 1, 2.5) & select_degrees(xy, 270, 360),
}


def measure_region_table(analysis, distance_dd=FOVEA_DISTANCE_DD, degrees=0, **corrections):
    measures = measure_corrected(analysis, fovea=locate_from_disc(analysis, distance_dd, degrees), **corrections)
    return pd.DataFrame(measures.tables["regions"]).set_index("name")


@pytest.fixture(scope="module")
def regions(star_eye):
    return measure_region_table(star_eye)


def sample_star(label_codes):
    """Return dense retinal positions along the upright star's vessels, with the width and the step in DD."""
    vessels = [vessel for vessel in make_star() if vessel.label in label_codes]
    paths = [np.linspace(vessel.path[0], vessel.path[-1], 1000) for vessel in vessels]
    xy = (np.concatenate(paths) - CENTRE).conj() / DISC_DIAMETER
    return xy, np.repeat([vessel.width / DISC_DIAMETER for vessel in vessels], 1000), abs(xy[1] - xy[0])


@covers_columns("regions", *(measure.name for measure in REGIONS if "tortuosity" not in measure.name))
@pytest.mark.parametrize("name", REGION_PREDICATES)
def test_region_measures_match_exact_geometry(regions, name):
    contains = REGION_PREDICATES[name]
    lattice = np.random.default_rng(0).uniform(-3.5, 3.5, (400_000, 2)) @ (1, 1j)
    inside = lattice[contains(lattice)]
    area = 49 * len(inside) / len(lattice)
    row = regions.loc[name]
    assert row["visible_fraction"] == pytest.approx(1, abs=0.01)
    for label, codes in CLASS_CODES.items():
        xy, width, step = sample_star(codes)
        widths = width[contains(xy)]
        assert row[f"{label}_density"] == pytest.approx(widths.sum() * step / area, rel=0.07, abs=0.001)
        distance = np.abs(inside[:1000, None] - xy[::10]).min(axis=1).mean()
        assert row[f"{label}_distance_dd"] == pytest.approx(distance, rel=0.07)
        if label != "vessel" and len(widths) * step > 0.3:
            expected_px = np.average(widths, weights=widths) * DISC_DIAMETER * 1024
            assert row[f"{label}_width_px"] == pytest.approx(expected_px, rel=0.03)


def test_every_image_has_the_same_regions(regions):
    assert regions["id"].tolist() == list(range(1, 23))
    assert regions.index.is_unique


def test_sectors_partition_their_ring():
    areas = {
        region.name: count * region_set.spacing**2
        for region_set in (MACULAR_REGIONS, DISC_REGIONS)
        for region, count in zip(region_set.regions, region_set.lattice_membership.sum(axis=1), strict=True)
    }
    assert sum(areas[f"macula_{ring}"] for ring in ("central", "inner", "outer")) == pytest.approx(areas["macula"])
    for prefix, expected in {"macula_inner_": 2, "macula_outer_": 6.75, "zone_b_": 1.25, "zone_c_": 5.25}.items():
        total = sum(area for name, area in areas.items() if name.startswith(prefix))
        assert total == pytest.approx(expected * np.pi, rel=0.01)


@covers_columns("regions", "artery_tortuosity", "vein_tortuosity")
def test_tortuosity_is_that_of_the_vessels_in_the_region():
    waves = [Vessel(make_wave(-45, 0.012, 3), 0.01, VEIN), Vessel(make_wave(135, 0.006, 3), 0.01, ARTERY)]
    straight = [Vessel(make_wave(45, 0, 3), 0.01, VEIN), Vessel(make_wave(-135, 0, 3), 0.01, ARTERY)]
    analysis = analyse_as_left_eye(build_phantom_graph([*waves, *straight]))
    regions = measure_region_table(analysis)
    vessels = pd.DataFrame(analysis.tables["vessels"]).groupby("label")["tortuosity"].max()
    for label, wavy, plain in (
        ("vein", "superior_temporal", "inferior_temporal"),
        ("artery", "inferior_nasal", "superior_nasal"),
    ):
        tortuosity = regions[f"{label}_tortuosity"]
        assert tortuosity[f"zone_c_{wavy}"] - 1 == pytest.approx(vessels[label] - 1, rel=0.2)
        assert tortuosity[f"zone_c_{plain}"] < 1.001
    assert np.isnan(regions["artery_tortuosity"]["zone_c_superior_temporal"])
    assert regions["missing"]["zone_c_superior_temporal"] == "too few arteries"


def test_partly_visible_region_is_null_with_a_reason(star_eye):
    regions = measure_region_table(star_eye, distance_dd=3.0)
    assert 0.5 < regions["visible_fraction"]["macula"] < 0.7
    assert regions.loc["macula"].drop(["id", "visible_fraction", "missing"]).isna().all()
    assert regions["missing"]["macula"] == "under 95% of the region is visible"
    assert regions["vessel_density"]["macula_outer_nasal"] > 0


def test_regions_without_a_disc_are_null_with_a_reason(star_eye):
    regions = pd.DataFrame(measure_corrected(star_eye, disc=None).tables["regions"])
    assert regions["visible_fraction"].isna().all()
    assert set(regions["missing"]) == {"no disc"}


def test_unknown_orientation_nulls_only_what_needs_the_y_axis(star_eye, regions):
    graph = star_eye.vasculature.graph
    unclear = replace(graph, scene=replace(graph.scene, upside_down_log_odds=0.5))
    measures = measure_corrected(star_eye, graph=unclear, eye=None, fovea=locate_from_disc(star_eye, FOVEA_DISTANCE_DD))
    densities = pd.DataFrame(measures.tables["regions"]).set_index("name")["vessel_density"].dropna()
    assert not densities.index.str.contains("superior|inferior").any()
    assert densities["macula"] == pytest.approx(regions["vessel_density"]["macula"])
    assert np.isnan(measures.tables["segments"]["retinal_y_dd"]).all()
    assert np.isfinite(measures.tables["segments"]["retinal_x_dd"]).all()
    assert measures.atlas_map is None


def test_thin_vessels_do_not_count(star_eye, regions):
    graph = star_eye.vasculature.graph
    points = graph.points.copy()
    points["width"][points["artery"] > points["vein"]] = 0.012 * star_eye.vasculature.disc_diameter_px
    thinned = measure_region_table(star_eye, graph=replace(graph, points=points)).loc["zone_c_superior_nasal"]
    assert thinned["artery_density"] == 0
    assert thinned["vessel_distance_dd"] == pytest.approx(regions["vein_distance_dd"]["zone_c_superior_nasal"])


@covers_columns("segments", "retinal_x_dd", "retinal_y_dd")
@covers_columns("junctions", "retinal_x_dd", "retinal_y_dd")
@pytest.mark.parametrize(
    ("eye", "fovea_degrees", "superior_degrees"),
    [("left", 8, -82), ("right", 172, -98), ("left", 188, 98), ("right", -8, 82)],
    ids=["left", "right", "left upside down", "right upside down"],
)
def test_retinal_axes_point_to_the_fovea_and_superiorly(star_eye, eye, fovea_degrees, superior_degrees):
    tables = measure_corrected(star_eye, eye=eye, fovea=locate_from_disc(star_eye, 2.5, fovea_degrees)).tables
    vasculature = star_eye.vasculature
    midpoints = np.array([(xy[0] + xy[-1]) / 2 for xy in vasculature.point_groups.split(vasculature.graph.xy)])
    for table, xy in (("junctions", vasculature.graph.junctions), ("segments", midpoints)):
        offsets = (xy - vasculature.centre) / vasculature.disc_diameter_px
        for column, degrees in (("retinal_x_dd", fovea_degrees), ("retinal_y_dd", superior_degrees)):
            assert tables[table][column] == pytest.approx((offsets * np.exp(-1j * np.radians(degrees))).real, abs=0.03)
        is_superior = np.char.startswith(tables[table]["quadrant"], "superior")
        assert is_superior.tolist() == (tables[table]["retinal_y_dd"] > 0).tolist()


def test_macula_outline_is_a_circle_about_the_fovea(star_eye):
    vasculature = replace(star_eye.vasculature, fovea=locate_from_disc(star_eye, 2.0, 10))
    outlines = trace_region_outlines(vasculature, estimate_orientation(vasculature))
    assert len(outlines) == 22
    radius_dd = np.abs(outlines["macula"] - vasculature.fovea) / vasculature.disc_diameter_px
    assert radius_dd == pytest.approx(3 / MM_PER_DD)


def test_atlas_map_has_each_vessel_in_its_cells(star_eye):
    corners = atlas_map.compute_cell_corners()
    centres = (corners[:-1, :-1] + corners[1:, 1:]) / 2
    density, calibre, tortuosity = (atlas_map.decode_layer(star_eye.atlas_map, name) for name in atlas_map.MEASURES)
    assert np.isnan(density[:, abs(centres) > 3.45]).all()
    assert np.isfinite(density[:, abs(centres) < 3.2]).all()
    assert np.nanmax(tortuosity) ** 2 < 0.002
    in_ring = select_ring(centres, 1, 3)
    for index, code in enumerate((ARTERY, VEIN)):
        xy, width, step = sample_star([code])
        is_counted = in_ring.ravel()[atlas_map.find_cells(xy)]
        assert density[index][in_ring].sum() * 0.2**2 == pytest.approx(width[is_counted].sum() * step, rel=0.04)
        has_width = in_ring & np.isfinite(calibre[index])
        nearest = np.abs(centres[has_width][:, None] - xy).argmin(axis=1)
        assert np.abs(centres[has_width] - xy[nearest]).max() < 0.15
        assert calibre[index][has_width] == pytest.approx(width[nearest], abs=0.004)
