"""Every library query against pandas on the export."""

import json
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import retigraph
from retigraph import InputError, queries
from retigraph.analysis.measures.calibre.equivalents import compute_knudtson_equivalent
from retigraph.store import cohort
from retigraph.workflows.reanalyse import reanalyse_record
from retigraph.workflows.report import collect_report
from retigraph.workflows.study.finalize import finalize_dataset
from tests.stored_cohorts import write_records

METADATA = """image,subject,eye,visit,sex,age
p0.jpg,0012,OS,1,f,50
p1,0012,OD,1,f,50
p2,0012,L,2,f,52
p3,12,left,1,m,61
p4,12,right,1,m,61
p6,12,left,1,m,61
nobody,7,left,1,m,61
"""
STRATUM = ["kind", "centred_on"]
TABLES = ("images", "trees", "vessels", "segments", "junctions", "eyes", "participants")


def write_results(store, dataset, results):
    """Store `results` as p0, p1 and so on. A result that is listed twice is a duplicate file."""
    identities = [id(result) for result in results]
    records = [
        result.with_properties(
            {"image": f"p{index}", "path": f"/photos/p{index}.jpg", "content": f"file {identities.index(id(result))}"}
        )
        for index, result in enumerate(results)
    ]
    write_records(store, dataset, records)


def assert_close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), rtol=1e-9)


@pytest.fixture(scope="module")
def results(photos):
    """Six images, of which p4 is not gradable and p5 is of another field; and p6, a duplicate of p3."""
    measured = [retigraph.measure(path) for path in sorted(photos.iterdir())]
    measured += [reanalyse_record(result, "zhao2019") for result in measured]
    measured[4] = measured[4].with_properties({"gradable": False, "reason": "dark"})
    measured[5] = measured[5].with_properties({"centred_on": "other"})
    return [*measured, measured[3]]


@pytest.fixture(scope="module")
def tables(cli, db, results, tmp_path_factory):
    """The export of the dataset "cohort", without duplicates and, except in `all_images`, ungradable images."""
    directory = tmp_path_factory.mktemp("library")
    (directory / "people.csv").write_text(METADATA)
    for dataset in ("cohort", "other"):
        with retigraph.connect(db) as store:
            write_results(store, dataset, results)
        cli("metadata", directory / "people.csv", "--dataset", dataset, "--db", db)
    cli("export", directory / "export", "--dataset", "cohort", "--db", db)
    frames = {name: pd.read_csv(directory / "export" / f"{name}.csv", dtype={"subject": str}) for name in TABLES}
    all_images = frames["images"].query("image != 'p6'")
    gradable = all_images.loc[all_images["gradable"], "image"]
    frames = {
        name: frame[frame["image"].isin(gradable)] if "image" in frame else frame for name, frame in frames.items()
    }
    return SimpleNamespace(**frames, all_images=all_images)


@pytest.fixture
def query(store, tables):
    return partial(store.query, dataset="cohort")


def join_images(frame, tables):
    """Add the scale, disc and stratum of each row's image."""
    return frame.merge(tables.images[["image", "um_per_px", "disc_diameter_px", *STRATUM]], on="image")


def select_named_vessels(tables, distance_dd):
    """Return the named vessels, each with its width at `distance_dd`."""
    named = join_images(tables.vessels.dropna(subset="name"), tables).sort_values(["image", "name"])
    profiles = zip(named["distance_dd"].map(json.loads), named["profile_px"].map(json.loads), strict=True)
    widths_px = [dict(zip(*profile, strict=True)).get(distance_dd, np.nan) for profile in profiles]
    return named.assign(width_px=widths_px, width_um=widths_px * named["um_per_px"])


def test_every_query_has_a_test():
    """The queries about change need linked images, and are tested with those."""
    names = [name for name in queries.load_library() if not name.startswith("change_")]
    assert [name for name in names if f"test_{name}" not in globals()] == []


@pytest.mark.parametrize("dataset", [None, "cohort"])
@pytest.mark.parametrize("suffix", ["", "\n;", " LIMIT 5"])
def test_pixels_are_not_pooled_over_cameras(store, tables, dataset, suffix):
    distribution = queries.load_library()["distribution"]
    with pytest.raises(InputError, match="pixels differ between cameras"):
        store.query(distribution.cypher + suffix, distribution.defaults, measure="crae_px", dataset=dataset)


def test_pixels_are_given_per_camera_format(query, tables):
    expected = tables.images.groupby("camera_format")["disc_diameter_px"].mean()
    assert_close(query("distribution", measure="disc_diameter_px", by="camera_format")["mean"], expected)


def test_edited_copy_still_separates_fields(store, tables):
    distribution = queries.load_library()["distribution"]
    run = partial(store.query, distribution.cypher + " LIMIT 9", distribution.defaults, dataset="cohort")
    assert len(run(measure="vessel_density")) == tables.images["centred_on"].nunique() > 1
    assert len(run(measure="avr")) == 1


@pytest.mark.parametrize(
    "parameters",
    [{"measure": 5}, {"measure": None}, {"measure": "eye"}, {"dataset": [1]}, {"by": "x"}, {"depends_on": "x"}],
)
def test_invalid_parameter_is_named(store, tables, parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        store.query("distribution", parameters)


def test_summary_follows_removal_correction_and_scale(cli, db, store, results):
    def read_checked_widths():
        actual = store.query("calibre_by_branch_order", dataset="followed")
        expected = store.query(
            """MATCH (i:Image {dataset: 'followed', duplicate: false})-[:HAS_SEGMENT]->(s)
            WHERE s.branch_order IS NOT NULL AND s.width_px IS NOT NULL
            RETURN s.label, s.branch_order, count(*), sum(s.width_px * s.length_px * i.um_per_px) / sum(s.length_px)
            ORDER BY s.label, s.branch_order"""
        )
        assert_close(actual[["branch_order", "segments", "width_um"]], expected.iloc[:, 1:])
        return actual["width_um"].tolist()

    write_results(store, "followed", [results[0], results[0]])
    original = read_checked_widths()
    cli("remove", "--dataset", "followed", "--image", "p0", "--yes", "--db", db)  # its duplicate now counts
    assert read_checked_widths() == original
    other_label = {"artery": "vein", "vein": "artery"}[results[0].tables["trees"][0]["label"]]
    store.correct("followed", "p1", "label", tree=1, label=other_label)
    corrected = read_checked_widths()
    assert corrected != original
    cohort.update_images(store.database, "followed", {"p1": {"given_um_per_px": 7.0}})
    finalize_dataset(store.database, "followed")
    assert read_checked_widths() != corrected
    assert store.query("MATCH (s:Summary {dataset: 'followed'}) RETURN s.image AS name")["name"].tolist() == ["p1"]


def test_report_agrees_with_the_participants_table_and_has_an_atlas(store, tables):
    content = collect_report(store.grading, ["cohort"], "subject")
    means = {each.measure.name: each.groups[0].mean for each in reversed(content.distributions)}
    measures = ["avr", "crae_um", "fractal_dimension"]
    assert_close([means[name] for name in measures], tables.participants.loc[0, measures])
    assert content.atlas_png.startswith(b"\x89PNG")


def test_change_per_vessel_is_empty_before_any_link(query):
    assert query("change_per_vessel").empty


def test_avr_by_dataset(query, tables):
    avr = tables.images["avr"].dropna()
    assert_close(query("avr_by_dataset").iloc[0, 1:], [len(avr), avr.mean(), avr.std(), avr.median(), 6 - len(avr)])
    assert query("avr_by_dataset", ungradable=True)["n"][0] == tables.all_images["avr"].count()


def test_tortuosity_by_dataset(query, tables):
    expected = []
    for label in ("artery", "vein"):
        trees = tables.trees[tables.trees["label"] == label].dropna(subset="tortuosity")
        variance = np.cov(trees["tortuosity"], aweights=trees["length_dd"], ddof=0)
        expected.append([len(trees), np.average(trees["tortuosity"], weights=trees["length_dd"]), variance**0.5])
    actual = query("tortuosity_by_dataset")
    assert_close(actual[["trees", "mean", "sd"]], expected)
    assert_close(actual["trees"] + actual["trees_left_out"], query("tortuosity_by_dataset", ungradable=True)["trees"])
    assert actual["trees_left_out"].min() > 0


def test_tortuosity_per_tree(query, tables):
    assert_close(query("tortuosity_per_tree")[["tree", "tortuosity"]], tables.trees[["id", "tortuosity"]])


def test_most_tortuous_trees(query, tables):
    long_trees = join_images(tables.trees, tables).query("length_px >= 2 * disc_diameter_px")
    assert_close(query("most_tortuous_trees", limit=4)["tortuosity"], long_trees["tortuosity"].nlargest(4))


def test_distribution(query, tables):
    expected = tables.images.groupby("sex", dropna=False)["vein_tortuosity"].describe()
    actual = query("distribution", measure="vein_tortuosity", by="sex")
    assert_close(actual[["n", "mean", "sd", "q1", "median", "q3"]], expected.drop(columns=["min", "max"]))
    assert actual[["subject_count", "left_out"]].values.tolist() == [[1, 0], [1, 1], [1, 0]]
    by_image = query("distribution", by="image").set_index("group")
    assert by_image.loc["p4", ["n", "subject_count", "left_out"]].tolist() == [0, 0, 1]


def test_per_subject(query, tables):
    actual = query("per_subject", measure="artery_tortuosity")
    eyes = tables.images.groupby(["subject", "eye"])["artery_tortuosity"].mean()
    assert_close(actual["value"], eyes.groupby("subject").mean())
    assert actual[["subject", "images", "left_out"]].values.tolist() == [["0012", 3, 0], ["12", 1, 1]]


def test_left_against_right(query, tables):
    eyes = tables.images.pivot_table("artery_tortuosity", ["subject", "visit"], "eye")
    assert_close(query("left_against_right", measure="artery_tortuosity")["difference"], eyes["left"] - eyes["right"])


@pytest.mark.parametrize("measure", ["artery_tortuosity", "vessel_density", "crae_um"])
def test_per_eye(query, tables, measure):
    images = tables.all_images.assign(value=tables.images[measure])
    expected = images.groupby(["subject", "visit", "eye"])["value"].agg(["mean", "count", "size"])
    actual = query("per_eye", measure=measure)
    assert_close(actual.assign(size=actual["images"] + actual["left_out"])[["value", "images", "size"]], expected)
    assert_close(actual["value"], tables.eyes[measure])


def test_participants(query, tables):
    eyes = tables.images.groupby(["subject", "visit", "eye"])[["avr", "quality"]].mean().reset_index()
    best = eyes.sort_values(["quality", "eye"]).groupby(["subject", "visit"]).tail(1)
    for rule, chosen in {"mean": eyes, "right": eyes.query("eye == 'right'"), "best": best}.items():
        actual = query("participants", eyes=rule).set_index(["subject", "visit"])
        assert_close(actual["avr"], chosen.groupby(["subject", "visit"])["avr"].mean().reindex(actual.index))
    actual = query("participants").drop(columns="dataset")
    assert actual.iloc[-1][["subject", "left_out"]].tolist() == ["7", "no photograph"]
    pd.testing.assert_frame_equal(actual, tables.participants[list(actual)], check_dtype=False)


def test_calibre_by_branch_order(query, tables):
    segments = join_images(tables.segments.dropna(subset="width_px"), tables)
    segments["length_um"] = segments["length_px"] * segments["um_per_px"]
    segments["area_um2"] = segments["length_um"] * segments["width_px"] * segments["um_per_px"]
    sums = segments.groupby([*STRATUM, "label", "branch_order"])[["area_um2", "length_um"]].sum()
    assert_close(query("calibre_by_branch_order")["width_um"], sums["area_um2"] / sums["length_um"])


@pytest.mark.parametrize("measure", ["branching_angle", "asymmetry_ratio", "branching_coefficient", "optimality_ratio"])
def test_bifurcation_geometry(query, tables, measure):
    by_image = tables.junctions.dropna(subset="branching_angle").groupby(["label", "image"])[measure]
    actual = query("bifurcation_geometry").rename(columns={"bifurcations": "branching_angle_bifurcations"})
    assert_close(actual[[measure, f"{measure}_images"]], by_image.median().groupby("label").agg(["median", "count"]))
    assert_close(actual[f"{measure}_bifurcations"], by_image.count().groupby("label").sum())


def test_crossings(query, tables):
    angles = tables.junctions["crossing_angle"]
    assert_close(query("crossings").iloc[0, 1:], [tables.images["crossings"].sum(), angles.count(), angles.median(), 1])


def test_named_vessels(query, tables):
    columns = ["width_px", "width_um", "taper", "tortuosity"]
    assert_close(query("named_vessels")[columns], select_named_vessels(tables, 2)[columns])
    arcades = select_named_vessels(tables, 1.3).query("name == 'inferior temporal vein'")
    assert_close(query("named_vessels", name="inferior temporal vein", distance=1.3)["width_px"], arcades["width_px"])
    assert arcades["width_px"].count() > 1


def test_named_vessels_by_dataset(query, tables):
    vessels = select_named_vessels(tables, 2).groupby([*STRATUM, "name"])[["width_um", "taper", "tortuosity"]]
    actual = query("named_vessels_by_dataset")
    assert_close(actual[["width_um", "taper", "tortuosity"]], vessels.mean())
    assert_close(actual[["with_width", "with_taper", "with_tortuosity"]], vessels.count())
    assert_close(actual["images"], vessels.size())


def test_vessel_profile(query, tables):
    vessel = tables.vessels.query("name == 'superior temporal artery'").iloc[-1]
    actual = query("vessel_profile", image=vessel["image"])
    assert_close(actual["distance_dd"], json.loads(vessel["distance_dd"]))
    assert_close(actual["width_px"], json.loads(vessel["profile_px"]))


def test_avr_vessels(query, tables):
    veins = query("avr_vessels").query("label == 'vein'").groupby("image")["width_px"]
    equivalents = veins.agg(lambda widths: compute_knudtson_equivalent(widths.tolist(), "vein"))
    assert_close(equivalents, tables.images["crve_px"].dropna())
    assert veins.size().max() == 6


def test_bifurcations_by_zone(query, tables):
    bifurcations = tables.junctions.query("kind == 'bifurcation'")
    actual = query("bifurcations_by_zone")
    for zone, bounds_dd in {"zone_a": (0.5, 1), "zone_b": (1, 1.5), "zone_c": (1, 2.5)}.items():
        assert_close(actual[zone], bifurcations["distance_dd"].between(*bounds_dd).groupby(bifurcations["image"]).sum())


def test_path_to_leaf(query, tables):
    tree = tables.segments.query("image == 'p1' and tree == 2").set_index("id")

    def compute_depth(segment):
        return 0 if np.isnan(segment) else tree["length_px"][segment] + compute_depth(tree["parent"][segment])

    actual = query("path_to_leaf", image="p1", tree=2)
    assert_close(actual["length_px"].sum(), max(map(compute_depth, tree.index)))
    assert_close(tree["parent"][actual["segment"]][1:], actual["segment"][:-1])


def test_outliers(query, tables):
    values = tables.images["vein_tortuosity"]
    distances = ((values - values.mean()) / values.std()).abs()
    actual = query("outliers", measure="vein_tortuosity", deviations=0.7)
    assert_close(actual["z"].abs(), distances[distances >= 0.7].sort_values(ascending=False))


def test_images_to_review(query, tables):
    assert_close(query("images_to_review", limit=3)["avr_doubt"], tables.images["avr_doubt"].nlargest(3))


def test_failures_by_reason(query, tables):
    expected = tables.all_images["reason"].value_counts().reset_index()
    assert query("failures_by_reason")[["reason", "images"]].values.tolist() == expected.values.tolist()
