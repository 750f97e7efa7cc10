"""The table of quality rules. The gate, the manual and the report's methods all read it.

The first rule that fails gives the reason. Limits were set on training photographs; docs/validation/quality.md has
the results on the test splits.
"""

from retigraph.analysis.quality import statistics
from retigraph.analysis.quality.rule import TYPICAL_LOG_ODDS, MeasureGroup, QualityRule, Waiver
from retigraph.analysis.quality.statistics import read_appearance, read_vessel_appearance

PASS_MARK = 0.5  # of `quality`
MIN_QUALITY_LOG_ODDS = 0.6  # 97% of a clinic's photographs (HEI-MED) reach it

SEVERAL_PHOTOGRAPHS = "it contains two photographs, as a stereo pair does; give each as a separate file"
SQUASHED = "it was squashed or stretched, which distorts every angle; use the original"
ELLIPTICAL_DISC = "its disc is elongated and no aperture shows, so it may have been squashed; use the original"
ANNOTATED = "too much of it is drawn over; use the original"
PAINTED_DISC = "the disc is painted over"
UNCERTAIN_DISC = "the disc's rim cannot be told from what surrounds it"
OVERSIZED_DISC = "the disc is too large for its distance from the fovea, as when it is swollen"
ENHANCED = "its contrast was enhanced, as by CLAHE; use the original"
TOO_FEW_VESSELS = "too few vessels"
UNCLEAR_FIELD = "the field is not clear enough to show thin vessels"
LOW_RESOLUTION = "the photograph's resolution is too low"
NEEDS_PHOTOGRAPH = "release 0.1 did not store what this needs; run the photograph again"

THIN_VESSEL_MEASURES = MeasureGroup(
    "density and fractal dimension, except in zone B",
    (
        "vessel_density",
        "artery_density",
        "vein_density",
        "*_density_zone_c",
        "*fractal_dimension",
        "*_dimension_zone_c",
    ),
)
ZONE_B_MEASURES = MeasureGroup(
    "CRAE, CRVE, AVR, and zone B's density and fractal dimension",
    ("avr", "avr_hubbard", "avr_zone_c", "crae_*", "crve_*", "*_density_zone_b", "*fractal_dimension_zone_b"),
)
WIDTH_MEASURES = MeasureGroup(
    "CRAE, CRVE, AVR, density and branching angles",
    (
        "avr*",
        "crae_*",
        "crve_*",
        "vessel_density*",
        "artery_density*",
        "vein_density*",
        "*_branching_angle*",
    ),
)
FINE_DETAIL_MEASURES = MeasureGroup(
    "fractal dimension, branching coefficients, `bifurcations` and `crossings`",
    ("*fractal_dimension*", "*_branching_coefficient*", "bifurcations", "crossings"),
)

# Alterations of the image, and disc outlines, that would bias every measure.
FLAW_RULES = (
    QualityRule(
        reason=ANNOTATED,
        description="Fraction of the field inpainted to remove drawn lines",
        statistic=read_appearance("annotated_fraction"),
        maximum=0.03,  # at 0.05, fractal dimension falls by 0.04
        waiver=Waiver.AV_MASK,
    ),
    QualityRule(
        reason=SEVERAL_PHOTOGRAPHS,
        description="Number of fields of view",
        statistic=statistics.count_fields,
        maximum=1,
        waiver=Waiver.VESSEL_MASK,
    ),
    QualityRule(
        reason=SEVERAL_PHOTOGRAPHS,
        description="Number of distant, similar discs crossed by vessels",
        statistic=read_appearance("disc_count"),
        maximum=1,
    ),
    QualityRule(
        reason=SEVERAL_PHOTOGRAPHS,
        description="Correlation between the image's two halves",
        statistic=read_appearance("halves_correlation"),
        maximum=0.25,
    ),
    QualityRule(
        reason=SQUASHED,
        description="Major over minor axis of the aperture",
        statistic=read_appearance("aperture_elongation"),
        maximum=1.1,  # most of the 512 px copies of DeepDRiD have 1.05
    ),
    QualityRule(
        reason=ELLIPTICAL_DISC,
        description="Height over width of the disc, where no aperture shows",
        statistic=read_appearance("disc_aspect_ratio"),
        minimum=0.78,
        maximum=1.4,
        waiver=Waiver.USER_DISC,
    ),
    QualityRule(
        reason=PAINTED_DISC,
        description="SD of green (0 to 1) in a disc no brighter than its surroundings",
        statistic=statistics.get_dull_disc_texture,
        minimum=0.004,
        waiver=Waiver.USER_DISC,
    ),
    QualityRule(
        reason=OVERSIZED_DISC,
        description="Distance to the fovea from a disc without a sharp rim, in DD",
        statistic=statistics.measure_soft_disc_fovea_distance,
        minimum=2.0,  # the population mean is 2.65, with an SD of 0.3
        waiver=Waiver.USER_DISC,
    ),
    QualityRule(
        reason=UNCERTAIN_DISC,
        description=f"Disc uncertainty, unless the fovea is over {statistics.MIN_USUAL_FOVEA_DISTANCE_DD} DD away",
        statistic=statistics.get_unconfirmed_disc_uncertainty,
        maximum=0.14,  # 95% of a screening set are under 0.095
        waiver=Waiver.USER_DISC,
    ),
    QualityRule(
        reason=ENHANCED,
        description="Learned log odds of contrast enhancement, in a colour image",
        statistic=statistics.get_enhancement_log_odds,
        maximum=3,
        waiver=Waiver.AV_MASK,
    ),
)
# Beyond these limits, the measures of degraded copies depart from the originals'.
EXPOSURE_RULES = (
    QualityRule(
        reason="dark",
        description="Fraction of the aperture that is nearly black",
        statistic=read_appearance("dark"),
        maximum=0.3,
        typical=0.05,
        waiver=Waiver.AV_MASK,
    ),
    QualityRule(
        reason="glare",
        description="Fraction of the field that is nearly white",
        statistic=read_appearance("glare"),
        maximum=0.3,
        typical=0.05,
        waiver=Waiver.AV_MASK,
    ),
    QualityRule(
        reason="blurred",
        description="Gradient at vessel edges over that of a blurred copy",
        statistic=read_vessel_appearance("sharpness"),
        minimum=1.7,
        typical=2.0,
        waiver=Waiver.AV_MASK,
    ),
    QualityRule(
        reason="blurred or hazy",
        description="Contrast of the vessels, in log green",
        statistic=read_vessel_appearance("contrast"),
        minimum=0.045,
        typical=0.07,
        waiver=Waiver.AV_MASK,
    ),
)
CONTENT_RULES = (
    QualityRule(
        reason="no disc",
        description="Number of discs located",
        statistic=statistics.count_located_discs,
        minimum=1,
    ),
    QualityRule(
        reason=TOO_FEW_VESSELS,
        description="Total vessel length, in DD",
        statistic=statistics.measure_vessel_length,
        minimum=2,
    ),
    QualityRule(
        reason=TOO_FEW_VESSELS,
        description="Fraction of the field far from any visible vessel",
        statistic=read_appearance("bare"),
        maximum=0.34,
        typical=0.22,
        waiver=Waiver.VESSEL_MASK,
    ),
    QualityRule(
        reason=TOO_FEW_VESSELS,
        description="Vessel length per area, in field diameters",
        statistic=statistics.measure_length_density,
        minimum=10,
        typical=13,
        waiver=Waiver.VESSEL_MASK,
    ),
)
# If every other rule passes, `quality` is the logistic function of this rule's score.
NETWORK_RULE = QualityRule(
    reason="hazy or obscured",
    description="The overview network's log odds of good quality",
    statistic=statistics.compute_quality_log_odds,
    minimum=MIN_QUALITY_LOG_ODDS,
    typical=MIN_QUALITY_LOG_ODDS + TYPICAL_LOG_ODDS,
    waiver=Waiver.AV_MASK,
)
# The image stays gradable, but some measures are null.
MEASURE_RULES = (
    # Below each resolution, shrunken copies differ from their originals by about half the SD between eyes.
    QualityRule(
        reason=LOW_RESOLUTION,
        description="Diameter of the field, in px",
        statistic=statistics.get_field_diameter,
        minimum=350,
        nulls=WIDTH_MEASURES,
    ),
    QualityRule(
        reason=LOW_RESOLUTION,
        description="Diameter of the field, in px",
        statistic=statistics.get_field_diameter,
        minimum=450,
        nulls=FINE_DETAIL_MEASURES,
    ),
    QualityRule(
        reason=NEEDS_PHOTOGRAPH,
        description="Whether release 0.1 made the graph",
        statistic=statistics.predates_overview,
        maximum=0,
        waiver=Waiver.VESSEL_MASK,
        nulls=THIN_VESSEL_MEASURES,
    ),
    QualityRule(
        reason=UNCLEAR_FIELD,
        description="The overview network's log odds of clarity",
        statistic=statistics.get_clarity_log_odds,
        minimum=1.5,
        waiver=Waiver.VESSEL_MASK,
        nulls=THIN_VESSEL_MEASURES,
    ),
    QualityRule(
        reason=UNCLEAR_FIELD,
        description="Gradient at vessel edges over that of a blurred copy",
        statistic=read_appearance("sharpness"),
        minimum=2.2,  # the strongest predictor of fractal dimension among DeepDRiD's gradable photographs
        waiver=Waiver.VESSEL_MASK,
        nulls=THIN_VESSEL_MEASURES,
    ),
    QualityRule(
        reason=UNCLEAR_FIELD,
        description="Fraction of the field far from any visible vessel",
        statistic=read_appearance("bare"),
        maximum=0.22,
        waiver=Waiver.VESSEL_MASK,
        nulls=THIN_VESSEL_MEASURES,
    ),
    QualityRule(
        reason=UNCLEAR_FIELD,
        description="Vessel length per area, in field diameters",
        statistic=statistics.measure_length_density,
        minimum=13,
        waiver=Waiver.VESSEL_MASK,
        nulls=THIN_VESSEL_MEASURES,
    ),
    QualityRule(
        reason="part of zone B is obscured",
        description=f"Fraction of zone B over {statistics.MAX_VESSEL_DISTANCE_DD} DD from any vessel",
        statistic=statistics.measure_obscured_zone_b_fraction,
        maximum=0.1,  # clear training photographs reach 0.06
        waiver=Waiver.VESSEL_MASK,
        nulls=ZONE_B_MEASURES,
    ),
)
IMAGE_RULES = (*FLAW_RULES, *EXPOSURE_RULES, *CONTENT_RULES, NETWORK_RULE)
RULES = (*IMAGE_RULES, *MEASURE_RULES)


def describe_gate() -> str:
    """Return a clause that completes "a quality gate, ..." in a paper's methods."""
    reasons = dict.fromkeys(f'"{rule.reason}"' for rule in (*EXPOSURE_RULES, *CONTENT_RULES))
    return (
        "which required a passing score from a network trained on DeepDRiD's quality grades, "
        f"set limits for the faults {', '.join(reasons)}, and rejected altered images"
    )
