"""Checks that need a whole cohort: cameras, orientation, duplicates, and what the measures depend on.

Each function takes an image frame of `AuditedImage` records and returns a table.
"""

from dataclasses import astuple, dataclass

import pandas as pd

from retigraph.cohort.statistics.disc_sizes import fit_disc_mixture
from retigraph.cohort.statistics.image_frame import MAIN_MEASURES
from retigraph.cohort.statistics.pooling import select_comparable

IMAGE_KEY = ["dataset", "image"]
CAMERA_KEY = ["dataset", "camera"]
MIN_DISC_COUNT = 10
MIN_PAIR_COUNT = 3
ALL_STRATA = "all"


@dataclass(frozen=True)
class AuditSection:
    """`empty_message` replaces a table that has no rows. `has_user_headings`: its columns are named by groups."""

    title: str
    explanation: str
    table: pd.DataFrame
    empty_message: str = "None."
    has_user_headings: bool = False


def summarise_cameras(images: pd.DataFrame) -> pd.DataFrame:
    images = images.assign(gradable_disc_px=images["disc_diameter_px"].where(images["gradable"]))
    groups = images.groupby([*CAMERA_KEY, "camera_format", "scale_source"], dropna=False)
    return groups.agg(
        images=("image", "size"),
        gradable=("gradable", "sum"),
        median_disc_px=("gradable_disc_px", "median"),
        um_per_px=("um_per_px", "median"),
        um_per_px_se=("um_per_px_se", "median"),
    ).reset_index()


def count_scale_notes(images: pd.DataFrame) -> pd.DataFrame:
    groups = images.groupby([*CAMERA_KEY, "scale_note"])
    return groups.agg(images=("image", "size"), example=("image", "first")).reset_index()


def find_mixed_disc_sizes(images: pd.DataFrame) -> pd.DataFrame:
    """List the cameras whose discs, in microns and over all datasets, fall into two sizes."""
    diameters_um = (images["disc_diameter_px"] * images["um_per_px"])[images["gradable"]].dropna()
    rows = [
        (", ".join(images.loc[diameters.index, "dataset"].unique()), camera, len(diameters), *astuple(mixture))
        for camera, diameters in diameters_um.groupby(images["camera"])
        if len(diameters) >= MIN_DISC_COUNT and (mixture := fit_disc_mixture(diameters.to_numpy()))
    ]
    return pd.DataFrame(rows, columns=[*CAMERA_KEY, "images", "smaller_um", "larger_um", "share_larger"])


def count_orientations(images: pd.DataFrame) -> pd.DataFrame:
    upside_down = images["upside_down"]
    flags = {"upright": upside_down.eq(False), "upside_down": upside_down.eq(True), "unclear": upside_down.isna()}
    return images[CAMERA_KEY].assign(**flags).groupby(CAMERA_KEY).sum().reset_index()


def find_eye_conflicts(images: pd.DataFrame) -> pd.DataFrame:
    differs = images["detected_eye"].notna() & images["eye"].notna() & (images["eye"] != images["detected_eye"])
    return images.loc[differs, [*IMAGE_KEY, "subject", "eye", "detected_eye", "upside_down"]]


def find_duplicates(images: pd.DataFrame) -> pd.DataFrame:
    """List each file with the content of another, and that other: one of its own dataset where there is one."""
    readable = images.loc[images["status"] != "failed", [*IMAGE_KEY, "subject", "content", "duplicate_of"]]
    readable = readable[readable["content"].notna() & readable.duplicated("content", keep=False)]
    counted = readable[readable["duplicate_of"].isna()]
    copies = readable.drop(counted.drop_duplicates("content").index)
    pairs = copies.merge(counted.add_prefix("same_as_"), left_on="content", right_on="same_as_content")
    pairs = pairs.assign(is_external=pairs["dataset"] != pairs["same_as_dataset"])
    pairs = pairs[pairs["is_external"] | (pairs["image"] != pairs["same_as_image"])]
    pairs = pairs.sort_values("is_external", kind="stable")
    columns = [*IMAGE_KEY, "subject", "same_as_dataset", "same_as_image", "same_as_subject"]
    return pairs.drop_duplicates(IMAGE_KEY).sort_index()[columns]


def measure_quality_dependence(images: pd.DataFrame) -> pd.DataFrame:
    """Compare each main measure between the thirds of the gradable photographs with the lowest and highest quality."""
    rows = []
    for measure in MAIN_MEASURES:
        comparable, stratum = select_comparable(images[["gradable", "stratum", "quality", measure.name]], measure)
        known = comparable[["quality", measure.name]].dropna().sort_values("quality")
        if len(known) < MIN_PAIR_COUNT or not (known.std() > 0).all():
            continue
        values = known[measure.name]
        poorest = values.iloc[: len(known) // 3].mean()
        best = values.iloc[-(len(known) // 3) :].mean()
        spearman = known.rank().corr().iloc[0, 1]
        difference_sd = (poorest - best) / values.std()
        rows.append((measure.name, stratum or ALL_STRATA, len(known), spearman, poorest, best, difference_sd))
    columns = ["measure", "field", "images", "spearman", "poorest_third", "best_third", "difference_sd"]
    return pd.DataFrame(rows, columns=columns)


def compare_eyes(images: pd.DataFrame) -> pd.DataFrame:
    """Compare each main measure between one person's eyes at one visit."""
    occasions = images.groupby(["person", "visit_order"], dropna=False).ngroup()
    sided = images.assign(occasion=occasions, is_left=images["eye"] == "left")[images["eye"].notna()]
    rows = []
    for measure in MAIN_MEASURES:
        comparable, stratum = select_comparable(
            sided[["gradable", "stratum", "occasion", "is_left", measure.name]], measure
        )
        means = comparable.groupby(["occasion", "is_left"])[measure.name].mean()
        pairs = means.unstack().reindex(columns=[True, False]).dropna().set_axis(["left", "right"], axis=1)
        if len(pairs) >= MIN_PAIR_COUNT:
            differences = pairs["left"] - pairs["right"]
            correlation = pairs.corr().iloc[0, 1]
            rows.append(
                (measure.name, stratum or ALL_STRATA, len(pairs), correlation, differences.mean(), differences.std())
            )
    return pd.DataFrame(rows, columns=["measure", "field", "pairs", "correlation", "left_less_right", "sd"])


def find_link_warnings(images: pd.DataFrame) -> pd.DataFrame:
    return images.loc[images["link_warning"].notna(), [*IMAGE_KEY, "subject", "eye", "visit", "link_warning"]]


def audit_cohort(all_images: pd.DataFrame) -> list[AuditSection]:
    """Run every check on an image frame that includes duplicates and failures."""
    images = all_images[(all_images["status"] == "ok") & all_images["duplicate_of"].isna()]
    return [
        AuditSection(
            "Cameras", "The groups that share a scale. Name them to split or merge them.", summarise_cameras(images)
        ),
        AuditSection(
            "Scale notes", "Why a scale was rejected or borrowed, or why there is none.", count_scale_notes(images)
        ),
        AuditSection(
            "Discs in two sizes",
            "Such a camera is probably two cameras or two angles of view. Its microns are wrong until each is named.",
            find_mixed_disc_sizes(images),
        ),
        AuditSection("Turned pictures", "Quadrants and vessel names allow for rotation.", count_orientations(images)),
        AuditSection(
            "Eye conflicts",
            "The photograph looks like the other eye. The stated eye is used: check it, and check for mirroring.",
            find_eye_conflicts(images),
        ),
        AuditSection(
            "Duplicates",
            "Files with the same content. Each counts once within a study, but in every study that has it.",
            find_duplicates(all_images),
        ),
        AuditSection(
            "Dependence on quality",
            "Among gradable photographs. Where the poorest and the best differ much, adjust for quality.",
            measure_quality_dependence(images),
            "Too few gradable photographs.",
        ),
        AuditSection(
            "Left against right",
            "One person's eyes at one visit. A correlation near 0 suggests noise, or wrong subjects.",
            compare_eyes(images),
            "Too few subjects have both eyes.",
        ),
        AuditSection(
            "Probable mix-ups, and labels that differ between visits",
            "Found by comparing the photographs of each eye.",
            find_link_warnings(images),
            "None among the photographs that `retigraph link` has compared.",
        ),
    ]
