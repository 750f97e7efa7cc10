"""Cameras, scales, and the values in microns that have no other group."""

from retigraph.catalogue.measure import Stage, declare_measures

NO_SCALE = "no scale, or no value in pixels"
NO_AXIAL_LENGTH = "no scale, or the metadata has no axial_length of 15 to 40 mm"

SCALE = (
    *declare_measures(
        "images",
        ("camera", "text", "The camera whose scale it shares: as named, or else its file size and field diameter"),
        ("camera_format", "text", "The photographs of that camera whose pixels are the same size"),
        stage=Stage.COHORT,
    ),
    *declare_measures(
        "images",
        ("field_diameter_px", "px", "Diameter of the circle fitted to the edge of the field of view"),
        ("field_shape", "share", "Fraction of that circle that the photograph shows"),
        ("standard_field", "boolean", "Whether it is an adult's standard field, so that a scale can be estimated"),
    ),
    *declare_measures(
        "images",
        ("um_per_px", "um/px", "The scale of every value in microns", "", "scale_note says why"),
        ("um_per_px_se", "um/px", "Standard error of an estimated scale", "", "the scale is not estimated"),
        ("scale_source", "text", "metadata, given, dicom or estimated"),
        ("scale_note", "text", "Why a stated scale is not used, why an estimate is imprecise, or why there is none"),
        (
            "axial_length_factor",
            "ratio",
            "Corrects a length in microns for axial length",
            "Bennett 1994",
            NO_AXIAL_LENGTH,
        ),
        ("crae_bennett_um", "um", "CRAE, corrected for the eye's axial length", "Bennett 1994", NO_AXIAL_LENGTH),
        ("crve_bennett_um", "um", "CRVE, corrected for the eye's axial length", "Bennett 1994", NO_AXIAL_LENGTH),
        ("crae_zone_c_um", "um", "CRAE of zone C in microns", "", NO_SCALE),
        ("crve_zone_c_um", "um", "CRVE of zone C in microns", "", NO_SCALE),
        ("disc_fovea_distance_um", "um", "Distance from the disc's centre to the fovea, in microns", "", NO_SCALE),
        stage=Stage.COHORT,
    ),
)
