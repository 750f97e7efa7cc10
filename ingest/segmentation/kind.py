"""Classify an image's kind from the statistics of `measure_appearance`.

`wide field` depends on the disc, which a grader can correct, so analysis/quality/kind.py decides it.
"""

from collections.abc import Mapping

from retigraph.core.arrays import Floats
from retigraph.graph import Disc, Kind
from retigraph.ingest.reading.field import is_rounded

type Appearance = Mapping[str, float]

MAX_CLUTTER = 0.07  # retinas reach 0.05; everyday scenes start at about 0.08
MIN_CONTRAST = 0.02  # this and MIN_VESSEL_FRACTION are the values of the faintest usable photographs
MIN_VESSEL_FRACTION = 0.01
MIN_CLASS_MARGIN = 0.55  # mean difference between the artery and vein probabilities on a retina's vessels
MIN_CLASS_MARGIN_WITHOUT_DISC = 0.82  # no other kind of image reaches this
MAX_MONOCHROME_CHROMA = 0.008  # relative to brightness
MIN_MONOCHROME_RED_CONTRAST = 0.7  # relative to green contrast; colour photographs have about 0.4
MIN_RED_BLUE_RATIO = 1.3
MAX_COLOUR_CAST = 1.1  # a retina's green or blue over its red
TWO_LASER_RATIOS = ((0.2, 0.7), (0.02, 0.5))  # (maximum blue over green, minimum green over red)
MAX_DIM_LEVEL = 0.25  # of white; below it, noise and haze determine the colour


def has_smooth_background(appearance: Appearance) -> bool:
    """Return whether the image has little texture between its vessels.

    Red also counts, because a nearly empty green channel is mostly noise. A retina's red has half the texture of its
    green, and other scenes have as much in both.
    """
    return min(appearance["clutter"], 2 * appearance["red_clutter"]) < MAX_CLUTTER


def shows_vessels(appearance: Appearance, disc: Disc | None) -> bool:
    """Return whether the network's vessels are dark lines that it can classify. It finds some lines in any image."""
    is_smooth = has_smooth_background(appearance)
    has_lines = appearance["contrast"] > MIN_CONTRAST and appearance["vessels"] > MIN_VESSEL_FRACTION
    min_margin = MIN_CLASS_MARGIN if disc and is_smooth else MIN_CLASS_MARGIN_WITHOUT_DISC
    is_enhanced_retina = disc is not None and appearance["enhanced_log_odds"] > 0
    return has_lines and appearance["decided"] > min_margin and (is_smooth or is_enhanced_retina)


def classify_kind(appearance: Appearance, disc: Disc | None, outline: Floats) -> Kind:
    """Return the image's kind. `outline` is the field of view's polygon, shape (n, 2)."""
    colour = appearance["red"], appearance["green"], appearance["blue"]
    if not shows_vessels(appearance, disc):
        # A fundus photograph too poor to show vessels still has its colour, and a disc or a round field.
        is_fundus = has_fundus_colour(*colour) and has_smooth_background(appearance) and (disc or is_rounded(outline))
        return Kind.COLOUR if is_fundus else Kind.OTHER
    if is_monochrome(appearance):
        return Kind.GREY
    if is_false_colour(*colour):
        return Kind.FALSE_COLOUR
    return Kind.LASER if appearance["laser_log_odds"] > 0 else Kind.COLOUR


def has_fundus_colour(red: float, green: float, blue: float) -> bool:
    """Return whether a mean colour is reddish, or nearly black and not blue."""
    is_dim = MAX_COLOUR_CAST * blue < max(red, green) < MAX_DIM_LEVEL
    return red > max(green, MIN_RED_BLUE_RATIO * blue) or is_dim


def is_monochrome(appearance: Appearance) -> bool:
    """Return whether the image, vessels included, has a single tint apart from any drawn marks."""
    max_chroma = MAX_MONOCHROME_CHROMA * max(appearance["red"], appearance["green"], appearance["blue"])
    has_grey_vessels = appearance["red_contrast"] > MIN_MONOCHROME_RED_CONTRAST * appearance["contrast"]
    return appearance["chroma"] < max_chroma or (appearance["typical_chroma"] < max_chroma / 2 and has_grey_vessels)


def is_false_colour(red: float, green: float, blue: float) -> bool:
    """Return whether a mean colour has more blue or green than red, or no blue, as from Optos's two lasers."""
    is_two_laser = any(blue < max_blue * green and green > min_green * red for max_blue, min_green in TWO_LASER_RATIOS)
    return is_two_laser or blue > MAX_COLOUR_CAST * red or green > max(MAX_COLOUR_CAST * red, MAX_DIM_LEVEL)
