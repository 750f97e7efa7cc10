"""The tables that an export can hold."""

from retigraph.catalogue import TABLES
from retigraph.catalogue.measure import declare_measures
from retigraph.catalogue.participants import POOLED_TABLES
from retigraph.catalogue.review import CORRECTIONS, REVIEWS
from retigraph.catalogue.vasculature import MICRON_MEASURES, declare_retinal_coordinates

POINTS = declare_measures(
    "points",
    ("segment", "id", "Its segment"),
    ("order", "count", "From 0, at the segment's start"),
    ("x", "px", "Column"),
    ("y", "px", "Row"),
    ("distance_dd", "DD", "From the disc's centre", "", "no disc"),
    *declare_retinal_coordinates("the point"),
    ("width_px", "px", "Full width at half depth, or of the user's mask", "", "no clear cross-section"),
    ("mask_width_px", "px", "The width of the vessel mask: rougher, but known everywhere"),
)
# Microns are not stored on the parts of an image, because a new calibration would then rewrite every node.
TABLES_WITH_MICRONS = {name: (*measures, *MICRON_MEASURES.get(name, ())) for name, measures in TABLES.items()}
EXPORTED = TABLES_WITH_MICRONS | {"corrections": CORRECTIONS, "reviews": REVIEWS, "points": POINTS} | POOLED_TABLES
DEFAULT_TABLES = tuple(name for name in EXPORTED if name != "points")  # points would be most of an export's size
