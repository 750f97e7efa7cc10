"""The vessel measures of a whole image, and the tables of its parts."""

from dataclasses import replace

from retigraph.catalogue.measure import declare_measures

type Declaration = tuple[str, ...]  # name, unit, meaning[, source[, null_when]]

CLASS_PLURALS = {"artery": "arteries", "vein": "veins"}
RINGS_PER_DD = 10  # of a vessel's width profile
MIN_TREE_LENGTH_DD = 3.0  # for a tree's tortuosity: shorter trees are fragments, with up to twice the excess

KNUDTSON = "Knudtson 2003"
HUBBARD = "Hubbard 1999"
HART = "Hart 1999"
GRISAN = "Grisan 2008"
PATTON = "Patton 2006"

NO_CURVE = "too short to show a bend, or a closed loop"
NO_AXES = "no disc, or the orientation is unknown"
NO_WINDOW = "no continuous vessel 0.4 DD long"
NO_WIDTH = "no clear cross-section"
NO_BIFURCATION = "no bifurcation into two, or an arm is too short or unclear"
NO_TREE = "on the disc, or dropped"
SHORT_TREE = f"the tree is under {MIN_TREE_LENGTH_DD:g} DD long"
QUADRANT = ("quadrant", "text", "superior or inferior, temporal or nasal", "", NO_AXES)
WINDOWED = "Weighted mean of arc over chord in 0.4 DD windows along"

CURVE_MEASURES = (
    ("tortuosity", "ratio", "Arc over chord", HART),
    ("total_curvature", "radian", "Integral of absolute curvature (tau 2)", HART),
    ("total_squared_curvature", "1/DD", "Integral of squared curvature (tau 3)", HART),
    ("mean_curvature", "1/DD", "Total curvature over arc (tau 4)", HART),
    ("mean_squared_curvature", "1/DD^2", "Total squared curvature over arc (tau 5)", HART),
    ("curvature_per_chord", "1/DD", "Total curvature over chord (tau 6)", HART),
    ("squared_curvature_per_chord", "1/DD^2", "Total squared curvature over chord (tau 7)", HART),
    ("tortuosity_density", "1/DD", "(n - 1) / n times the sum of (arc / chord - 1) over n bends, over arc", GRISAN),
    ("inflections", "count", "Number of changes in the sign of curvature", GRISAN),
)
AVERAGED_CURVE_MEASURES = ("mean_curvature", "mean_squared_curvature", "tortuosity_density")


def declare_curve_measures(
    prefix: str = "", scope: str = "", names: tuple[str, ...] | None = None, null_when: str = NO_CURVE
) -> list[Declaration]:
    """Declare the `CURVE_MEASURES` in `names` (default: all), with `prefix` and with `scope` after the meaning."""
    return [
        (prefix + name, unit, meaning + scope, source, f"{null_when}; or no disc" if "DD" in unit else null_when)
        for name, unit, meaning, source in CURVE_MEASURES
        if names is None or name in names
    ]


def declare_retinal_coordinates(subject: str) -> list[Declaration]:
    """Declare `retinal_x_dd` and `retinal_y_dd` of `subject`."""
    no_x_axis = "no disc, or the temporal side is unknown"
    return [
        ("retinal_x_dd", "DD", f"Position of {subject} from the disc's centre, towards the fovea", "", no_x_axis),
        ("retinal_y_dd", "DD", f"Position of {subject} superior to the line from disc to fovea", "", NO_AXES),
    ]


def declare_position(subject: str) -> list[Declaration]:
    """Declare the columns that locate `subject` on the retina."""
    return [
        ("distance_dd", "DD", f"Distance from the disc's centre to {subject}", "", "no disc"),
        ("zone", "text", "The innermost zone that contains it: disc, A, B, C or outer", "", "no disc"),
        QUADRANT,
        *declare_retinal_coordinates(subject),
    ]


def declare_class_measures(label: str, plural: str) -> list[Declaration]:
    """Declare the image's measures of the vessels with `label`."""
    scope = f"interquartile mean over the bifurcations of {plural}"
    return [
        (f"{label}_tortuosity", "ratio", f"{WINDOWED} {plural}"),
        (f"{label}_tortuosity_zone_c", "ratio", f"{WINDOWED} {plural} in zone C"),
        *declare_curve_measures(
            f"{label}_", f"; length-weighted mean over segments of {plural}", AVERAGED_CURVE_MEASURES
        ),
        (f"{label}_branching_angle", "degree", f"Angle between the daughters; {scope}"),
        (f"{label}_branching_angle_zone_c", "degree", f"Angle between the daughters; {scope} in zone C"),
        (f"{label}_branching_coefficient", "ratio", f"(d1^2 + d2^2) / d0^2; {scope}", PATTON),
        (f"{label}_branching_coefficient_zone_c", "ratio", f"(d1^2 + d2^2) / d0^2; {scope} in zone C", PATTON),
        (f"{label}_arcade_angle", "degree", f"Angle at the disc between the superior and inferior temporal {plural}"),
    ]


def declare_density_measures() -> list[Declaration]:
    """Declare the image's density and fractal dimension for each class and zone."""
    return [
        declaration
        for suffix, zone in {"": "the visible retina", "_zone_b": "zone B", "_zone_c": "zone C"}.items()
        for prefix, plural in {"": "vessels", "artery_": "arteries", "vein_": "veins"}.items()
        for declaration in (
            (f"{prefix or 'vessel_'}density{suffix}", "share", f"Area of {plural} over the area of {zone}"),
            (f"{prefix}fractal_dimension{suffix}", "ratio", f"Box-counting dimension of the {plural} in {zone}"),
        )
    ]


def declare_region_measures(name: str, plural: str) -> list[Declaration]:
    """Declare a region's measures of the class `name`, which is "vessel", "artery" or "vein"."""
    meanings = [
        ("density", "share", f"Area of {plural} over 0.02 DD wide, over the area of the region"),
        ("distance_dd", "DD", f"Mean distance from a point of the region to the nearest such {name}'s centreline"),
    ]
    if name in CLASS_PLURALS:
        meanings += [
            ("width_px", "px", f"Area-weighted mean width of {plural}"),
            ("tortuosity", "ratio", f"{WINDOWED} {plural}"),
        ]
    return [(f"{name}_{measure}", unit, meaning, "", "`missing` says why") for measure, unit, meaning in meanings]


VASCULAR = declare_measures(
    "images",
    ("avr", "ratio", "Arteriole-to-venule ratio: CRAE over CRVE", KNUDTSON),
    ("avr_low", "ratio", "Lower limit of AVR's 95% interval, from label confidence and width noise"),
    ("avr_high", "ratio", "Upper limit of AVR's 95% interval"),
    ("avr_doubt", "ratio", "Expected change in AVR if uncertain labels were corrected; orders the review queue"),
    ("crae_px", "px", "Central retinal artery equivalent, from the six widest in zone B", KNUDTSON),
    ("crve_px", "px", "Central retinal vein equivalent, from the six widest in zone B", KNUDTSON),
    ("crae_um", "um", "CRAE in microns", KNUDTSON),
    ("crve_um", "um", "CRVE in microns", KNUDTSON),
    ("avr_hubbard", "ratio", "Parr-Hubbard CRAE over CRVE", HUBBARD),
    ("crae_hubbard_um", "um", "Parr-Hubbard artery equivalent, from all arteries in zone B", HUBBARD),
    ("crve_hubbard_um", "um", "Parr-Hubbard vein equivalent, from all veins in zone B", HUBBARD),
    ("avr_zone_c", "ratio", "CRAE over CRVE, in zone C", KNUDTSON),
    ("crae_zone_c_px", "px", "CRAE from the six widest trunks in zone C", KNUDTSON),
    ("crve_zone_c_px", "px", "CRVE from the six widest trunks in zone C", KNUDTSON),
    ("zone_b_arteries", "count", "Number of arteries measured in zone B"),
    ("zone_b_veins", "count", "Number of veins measured in zone B"),
    ("zone_b_visible", "share", "Fraction of zone B that is in the field of view"),
    ("zone_c_visible", "share", "Fraction of zone C that is in the field of view"),
    ("tortuosity", "ratio", f"{WINDOWED} all vessels"),
    *(declaration for item in CLASS_PLURALS.items() for declaration in declare_class_measures(*item)),
    *declare_density_measures(),
    ("trees", "count", "Number of trees"),
    ("bifurcations", "count", "Number of junctions whose kind is bifurcation"),
    ("crossings", "count", "Number of junctions at which one tree passes over another"),
    ("disc_fovea_distance_px", "px", "Distance from the disc's centre to the fovea"),
    ("disc_fovea_distance_dd", "DD", "Distance from the disc's centre to the fovea, in disc diameters"),
    ("disc_fovea_angle", "degree", "Angle of that line to the horizontal; positive if the fovea is inferior"),
    ("cup_to_disc", "ratio", "Vertical diameter of the optic cup over the vertical diameter of the disc"),
)
TREES = declare_measures(
    "trees",
    ("id", "id", "From 1, longest first; its value in the trees mask"),
    ("label", "text", "artery, vein or unknown"),
    ("confidence", "share", "Probability that the label is correct", "", "the label is unknown"),
    ("corrected", "boolean", "Whether a grader set the label"),
    ("from_disc", "boolean", "Whether its root is at the disc's margin"),
    QUADRANT,
    ("segments", "count", "Number of segments"),
    ("length_px", "px", "Total length of its segments"),
    ("length_dd", "DD", "Total length in disc diameters, for weighting trees across cameras", "", "no disc"),
    ("width_px", "px", "Length-weighted mean width of its segments", "", NO_WIDTH),
    ("strahler_order", "count", "Strahler order of its root"),
    ("length_diameter_ratio", "ratio", "Mean distance between bifurcations over width", "", "under two bifurcations"),
    ("tortuosity", "ratio", f"{WINDOWED} its vessels", "", f"{SHORT_TREE}, or has {NO_WINDOW}"),
    *declare_curve_measures("", "; length-weighted mean over its segments", AVERAGED_CURVE_MEASURES, SHORT_TREE),
    ("primary_length_px", "px", "Length of its primary vessel"),
    ("primary_width_px", "px", "Length-weighted mean width of its primary vessel", "", NO_WIDTH),
    ("primary_tortuosity", "ratio", f"{WINDOWED} its primary vessel", "", NO_WINDOW),
    *declare_curve_measures("primary_", ", along its primary vessel", tuple(name for name, *_ in CURVE_MEASURES[1:])),
    ("branch_width_px", "px", "Length-weighted mean width of its other vessels", "", "no branch has a width"),
    ("branch_tortuosity", "ratio", f"{WINDOWED} its other vessels", "", f"{SHORT_TREE}, or they have {NO_WINDOW}"),
    ("missing", "text", "Why its tortuosity is null", "", "it has a tortuosity"),
)
VESSELS = declare_measures(
    "vessels",
    ("id", "id", "From 1, longest first"),
    ("name", "text", "superior temporal artery, and so on; at most one of each", "", "not a quadrant's main vessel"),
    ("label", "text", "artery, vein or unknown"),
    ("tree", "id", "Its tree"),
    ("parent", "id", "The vessel from which it branches", "", "it starts at its tree's root"),
    ("segments", "list of id", "Its segments, from proximal to distal"),
    QUADRANT,
    ("branch_order", "count", "0 for its tree's primary vessel, 1 for that vessel's branches, and so on"),
    ("length_px", "px", "Length along the centreline"),
    ("width_px", "px", "Median width over its length", "", NO_WIDTH),
    ("distance_dd", "list of DD", f"Radii of the rings, {1 / RINGS_PER_DD:g} DD apart, at which it has a width"),
    ("profile_px", "list of px", "Its width at each of those rings"),
    ("taper", "1/DD", "Fraction of its width that it loses per DD from the disc", "", "under ten rings"),
    ("zone_b_width_px", "px", "Width of its trunk in zone B", "", "not measured for zone B"),
    ("in_avr", "boolean", "Whether it is one of the six that enter CRAE or CRVE"),
    ("excluded", "boolean", "Whether a grader excluded it from the equivalents"),
    ("tortuosity", "ratio", f"{WINDOWED} it", "", NO_WINDOW),
    *declare_curve_measures("", ", from end to end", AVERAGED_CURVE_MEASURES),
)
SEGMENTS = declare_measures(
    "segments",
    ("id", "id", "From 0, stable within its image"),
    ("start", "id", "The junction at its first point"),
    ("end", "id", "The junction at its last point"),
    ("reversed", "boolean", "Whether its points run from distal to proximal"),
    ("tree", "id", "Its tree", "", NO_TREE),
    ("parent", "id", "The segment that feeds it", "", "a root; or " + NO_TREE),
    ("label", "text", "artery, vein or unknown"),
    ("vessel", "id", "Its vessel", "", "the vessel is too short to be stored; or " + NO_TREE),
    *declare_position("its midpoint"),
    ("primary", "boolean", "Whether it is on its tree's primary vessel"),
    ("branch_order", "count", "0 on the primary vessel, 1 on its branches, and so on", "", NO_TREE),
    ("strahler_order", "count", "Strahler order; 1 for a leaf", "", NO_TREE),
    ("length_px", "px", "Length along the centreline"),
    ("width_px", "px", "Median full width at half depth, or width of the user's mask", "", NO_WIDTH),
    ("zone_b_width_px", "px", "Width of the zone B trunk that it is part of", "", "not measured for zone B"),
    ("in_avr", "boolean", "Whether that trunk is one of the six that enter CRAE or CRVE"),
    *declare_curve_measures(),
)
JUNCTIONS = declare_measures(
    "junctions",
    ("id", "id", "From 0, stable within its image"),
    ("x", "px", "Column"),
    ("y", "px", "Row"),
    *declare_position("the junction"),
    ("kind", "text", "root, bifurcation, crossing (of two trees), contact (any other meeting), link or end"),
    ("label", "text", "Label of the vessel that bifurcates here", "", "no bifurcation"),
    ("branching_angle", "degree", "Angle between the two daughters", "", NO_BIFURCATION),
    ("angular_asymmetry", "degree", "Difference between the daughters' deflections", "", NO_BIFURCATION),
    ("asymmetry_ratio", "ratio", "(d2 / d1)^2, where d1 >= d2 are the daughters' widths", "", NO_BIFURCATION),
    ("branching_coefficient", "ratio", "(d1^2 + d2^2) / d0^2, where d0 is the parent's width", PATTON, NO_BIFURCATION),
    (
        "junction_exponent",
        "ratio",
        "x for which d0^x = d1^x + d2^x. Its nulls are not random, so summarise optimality_ratio instead",
        PATTON,
        f"{NO_BIFURCATION}; or a daughter is about as wide as its parent",
    ),
    ("optimality_ratio", "ratio", "Cube root of (d1^3 + d2^3) / (2 d0^3); Murray: 0.794", "Witt 2010", NO_BIFURCATION),
    ("crossing_angle", "degree", "Acute angle between two vessels that cross", "", "no crossing"),
)
CROSSINGS = declare_measures(
    "crossings",
    ("tree", "id", "Of the two trees that cross, the one with the lower id"),
    ("other", "id", "The other tree"),
    ("junction", "id", "The junction at which they cross"),
    ("x", "px", "Column"),
    ("y", "px", "Row"),
    ("angle", "degree", "Acute angle between the two vessels", "", "an arm is too short"),
)
REGIONS = declare_measures(
    "regions",
    ("id", "id", "From 1; the same for a region in every image"),
    ("name", "text", "macula, one of its ETDRS rings or sectors, a hemifield, or a quadrant of zone B or C"),
    ("visible_fraction", "share", "Fraction of the region that is in the field of view", "", "it cannot be located"),
    *(row for item in ({"vessel": "vessels"} | CLASS_PLURALS).items() for row in declare_region_measures(*item)),
    ("missing", "text", "Why its null values are null", "", "none is null"),
)
PARTS = {
    "trees": TREES,
    "vessels": VESSELS,
    "segments": SEGMENTS,
    "junctions": JUNCTIONS,
    "crossings": CROSSINGS,
    "regions": REGIONS,
}

# Microns are derived when a table is read, and are not stored on parts, because recalibration changes the scale.
MICRON_COLUMNS = {  # for each table, the pixel column from which each micron column is derived
    table: {
        measure.name.removesuffix("px") + "um": measure.name
        for measure in measures
        if measure.name.endswith(("width_px", "length_px"))
    }
    for table, measures in PARTS.items()
}
MICRON_MEASURES = {
    table: tuple(
        replace(
            measure,
            name=name,
            unit="um",
            meaning=f"{measure.meaning}, in microns. In Cypher, multiply {measure.name} by the image's um_per_px",
            null_when=f"the image has no scale, or {measure.name} is null",
        )
        for name, source in MICRON_COLUMNS[table].items()
        for measure in measures
        if measure.name == source
    )
    for table, measures in PARTS.items()
}
