"""Image properties that describe the photograph: its quality, its orientation and its landmarks."""

from retigraph.catalogue.measure import declare_measures

GRADING = declare_measures(
    "images",
    ("gradable", "boolean", "Whether the photograph passed the quality gate, or a grader accepted it"),
    ("quality", "share", "The quality gate's score, from 0 to 1; a photograph under 0.5 fails"),
    ("kind", "text", "colour, grey, scanning laser, wide field or false colour"),
    ("eye", "text", "left or right: from a grader, else metadata, else DICOM, else `detected_eye`"),
    ("detected_eye", "text", "left or right, estimated from the photograph alone"),
    ("upside_down", "boolean", "Whether the photograph is rotated by 180 degrees; a known eye determines it"),
    ("temporal_side", "text", "left or right: the side of the disc on which the macula appears in the photograph"),
    ("centred_on", "text", "disc or macula, whichever is nearer to the field's centre; other if neither is near"),
)
LANDMARKS = declare_measures(
    "images",
    ("disc_x", "px", "Column of the disc's centre"),
    ("disc_y", "px", "Row of the disc's centre"),
    ("disc_diameter_px", "px", "Diameter of the circle with the disc's area; this is 1 DD"),
    ("fovea_x", "px", "Column of the fovea"),
    ("fovea_y", "px", "Row of the fovea"),
)
