"""The methods paragraph. It is pasted into papers, so each sentence covers only the images that it is true of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from retigraph.analysis.measures.calibre.equivalents import MIN_VESSEL_COUNT
from retigraph.analysis.measures.windows import WINDOW_LENGTH_DD
from retigraph.analysis.quality.rules import PASS_MARK, describe_gate
from retigraph.cohort.cameras.estimation import NOMINAL_DISC_DIAMETER_UM
from retigraph.cohort.statistics.agreement import Agreement, compute_repeatability
from retigraph.cohort.statistics.transforms import Transform
from retigraph.graph import Kind
from retigraph.report.content import FittedModel
from retigraph.report.formatting import format_count

MIN_REPEATED_EYE_COUNT = 10  # an SD from fewer eyes has a standard error of over 20%
REFERENCES = {
    "retigraph": "retigraph, version {versions} [software]. MIT licence.",
    "zhao": "Zhao Y et al. Retinal vascular network topology reconstruction and artery/vein classification via "
    "dominant set clustering. IEEE Trans Med Imaging, 2019.",
    "joshi": "Joshi VS et al. Automated method for identification and artery-venous classification of vessel trees "
    "in retinal vessel networks. PLoS ONE, 2014.",
    "knudtson": "Knudtson MD et al. Revised formulas for summarizing retinal vessel diameters. Curr Eye Res, 2003.",
    "hart": "Hart WE et al. Measurement and classification of retinal vascular tortuosity. Int J Med Inform, 1999.",
    "bell": "Bell RM, McCaffrey DF. Bias reduction in standard errors for linear regression with multi-stage samples. "
    "Survey Methodology, 2002.",
}
CITATION = re.compile(rf"\[({'|'.join(REFERENCES)})]")
WITH_CHANGES = "with the changes that the software documents"
METHOD_CLAUSES = {  # how each method separates trees, and how it labels them without a mask
    "dominant-sets": (
        "dominant sets of the segments at each junction [zhao] were joined into trees, rooted by the inferred flow",
        "and labelled by classes inferred over the whole graph by belief propagation, from the network's artery and "
        "vein probabilities and a learned model of junction anatomy",
    ),
    "zhao2019": (
        f"trees were separated by dominant sets at each junction after Zhao et al. [zhao], {WITH_CHANGES}",
        "and labelled by clustering their lightness",
    ),
    "joshi2014": (
        f"trees were separated by Dijkstra's search after Joshi et al. [joshi], {WITH_CHANGES}",
        "and labelled in pairs by fuzzy C-means",
    ),
}
SCALE_CLAUSES = {
    "metadata": "taken from the study's metadata",
    "given": "set by the investigators",
    "dicom": "taken from DICOM Pixel Spacing",
    "estimated": "estimated by taking the median optic disc of each camera's calibration photographs (or, for a "
    f"camera with few, of a compatible camera's) as {NOMINAL_DISC_DIAMETER_UM:,} µm across",
}


@dataclass(frozen=True)
class Methods:
    """`text` cites `references` by their position, from 1."""

    text: str
    references: list[str]


def describe_subset(is_selected: pd.Series, clause: str) -> Iterator[str]:
    """Yield `clause` as a sentence about the selected images: with their count unless it is all, and never for none."""
    if is_selected.all():
        yield f"{clause[0].upper()}{clause[1:]}."
    elif is_selected.any():
        yield f"In {format_count(is_selected.sum())}, {clause}."


def join_distinct(values: pd.Series) -> str:
    return ", ".join(sorted(values.dropna().unique()))


def has_mask(images: pd.DataFrame, role: str) -> pd.Series:
    return images["masks"].isin([masks for masks in images["masks"].dropna().unique() if role in masks.split(", ")])


def describe_software(images: pd.DataFrame, file_count: int) -> Iterator[str]:
    yield (
        f"{format_count(len(images), 'fundus photograph')} {'was' if len(images) == 1 else 'were'} analysed with "
        f"retigraph {join_distinct(images['version'])} (model {join_distinct(images['model'])}) [retigraph]"
        + (f", out of {file_count:,} distinct files." if file_count > len(images) else ".")
    )


def describe_segmentation(images: pd.DataFrame) -> Iterator[str]:
    has_vessel_mask = has_mask(images, "vessels")
    has_disc_mask = has_mask(images, "disc")
    yield from describe_subset(
        ~has_vessel_mask,
        "vessels were segmented by a convolutional network, and widths were measured at half depth of brightness "
        "across the vessel and corrected for blur by a second network",
    )
    yield from describe_subset(has_vessel_mask, "vessels and their widths were taken from the investigators' masks")
    yield from describe_subset(~has_disc_mask, "the optic disc was located automatically")
    yield from describe_subset(has_disc_mask, "the optic disc was taken from the investigators' masks")
    yield "Centrelines were built into a graph of segments and junctions."


def describe_trees(images: pd.DataFrame) -> Iterator[str]:
    has_av_mask = has_mask(images, "av")
    is_colour = images["kind"] == Kind.COLOUR
    for method, (separation, labelling) in METHOD_CLAUSES.items():
        uses_method = images["method"] == method
        is_automatic = uses_method & ~has_av_mask
        yield from describe_subset(is_automatic & is_colour, f"{separation}, {labelling}")
        yield from describe_subset(
            is_automatic & ~is_colour, f"{separation}, but not labelled, which needs true colour"
        )
        yield from describe_subset(uses_method & has_av_mask, f"{separation}, and labelled by the investigators' masks")


def describe_measures() -> Iterator[str]:
    yield (
        f"CRAE and CRVE combine the six widest arteries and veins (at least {MIN_VESSEL_COUNT} of each) between 0.5 "
        "and 1 disc diameter from the disc's margin [knudtson], and AVR is their ratio."
    )
    yield (
        f"Tortuosity is arc length over chord length [hart] in windows {WINDOW_LENGTH_DD} disc diameters long, and "
        "mean curvature is total absolute curvature over arc length [hart]. Fractal dimension is by box counting on "
        "centrelines."
    )


def describe_scales(images: pd.DataFrame) -> Iterator[str]:
    for source, clause in SCALE_CLAUSES.items():
        has_source = images["scale_source"] == source
        scales = images.loc[has_source, "um_per_px"]
        scale_range = " to ".join(dict.fromkeys(f"{scale:.3g}" for scale in (scales.min(), scales.max())))
        yield from describe_subset(has_source, f"the scale, {scale_range} µm per pixel, was {clause}")
    yield from describe_subset(images["um_per_px"].isna(), "no scale was known, so no value is in microns")


def describe_quality_control(images: pd.DataFrame) -> Iterator[str]:
    """Yield the gate's own verdicts, and then those of the graders who overruled it."""
    has_passed = images["quality"] >= PASS_MARK
    has_av_mask = has_mask(images, "av")
    if (verdicts := has_passed[~has_av_mask]).size:
        outcome = f"passed {verdicts.sum():,} of {format_count(verdicts.size)}"
        yield f"An automatic quality gate, {describe_gate()}, {outcome}."
    if (verdicts := has_passed[has_av_mask]).size:
        yield (
            "With artery and vein masks, the automatic gate did not grade picture quality; it required an optic disc "
            f"and some vessels, and passed {verdicts.sum():,} of {format_count(verdicts.size)}."
        )
    overrides = {
        "accepted {:,} that it had failed": (images["gradable"] & ~has_passed).sum(),
        "rejected {:,} that it had passed": (has_passed & ~images["gradable"]).sum(),
    }
    if clauses := [clause.format(count) for clause, count in overrides.items() if count]:
        yield f"Graders {' and '.join(clauses)}, which left {images['gradable'].sum():,} gradable."


def describe_review(images: pd.DataFrame) -> Iterator[str]:
    reviewers = images["reviewed_by"].dropna()
    if len(reviewers):
        yield f"{format_count(reviewers.nunique(), 'grader')} reviewed {format_count(len(reviewers))}."
    if corrected_count := (images["corrections"] > 0).sum():
        yield f"Corrections by hand, of any kind, applied to {format_count(corrected_count)}."
    else:
        yield "No result was corrected by hand."


def describe_regrading(agreement: Agreement) -> Iterator[str]:
    graders = {0: "a second grader", agreement.image_count: "the same grader"}
    grader = graders.get(agreement.same_grader_count, "the same or another grader")
    avr = agreement.measures.set_index("measure").loc["avr"]
    icc = f"; the intraclass correlation of AVR was {avr['icc']:.2f} (n = {avr['n']:.0f})"
    yield (
        f"Of a random sample, {grader} regraded {format_count(agreement.image_count)}, starting from the automatic "
        f"result{'' if np.isnan(avr['icc']) else icc}."
    )


def describe_repeatability(images: pd.DataFrame) -> Iterator[str]:
    repeatability = compute_repeatability(images, "avr")
    if repeatability.eye_count >= MIN_REPEATED_EYE_COUNT:
        yield (
            f"In {repeatability.eye_count:,} eyes photographed more than once at a visit, the within-eye SD of AVR "
            f"was {repeatability.within_eye_sd:.3f}."
        )
    else:
        yield "Repeatability was not measured here; the software documents it on public repeat photographs [retigraph]."


def describe_model(fit: FittedModel) -> Iterator[str]:
    """Yield the statistical methods, if any association has an estimate."""
    estimated = [association for association in fit.associations if association.pooled.coefficient]
    if not estimated:
        return
    strata = ["camera", "kind of photograph", "field"]
    strata += ["study"] * any(association.by_dataset for association in estimated)
    strata += ["person"] * fit.model.is_paired
    covariates = fit.model.covariate_names
    yield (
        f"Associations with {fit.model.exposure.name} were estimated by linear regression on gradable photographs "
        "with complete data, weighted so that each person counted once, with an intercept for each combination of "
        f"{', '.join(strata)} and, for microns, source of scale"
        + (f", and adjusted for {', '.join(covariates)}." if covariates else ".")
    )
    yield "Combinations within which the exposure did not vary were left out."
    if any(association.transform is Transform.LOG_EXCESS for association in estimated):
        yield "Tortuosity was modelled as log(tortuosity − 1)."
    yield (
        "The 95% intervals use bias-reduced cluster-robust (CR2) standard errors, clustered by person, with "
        "Satterthwaite degrees of freedom [bell]; p-values were adjusted for "
        f"{format_count(len(estimated), 'test')} by Holm's method."
    )
    if any(association.heterogeneity for association in estimated):
        yield "Each study was also fitted alone, and heterogeneity was assessed by I² and Welch's test."


def write_methods(images: pd.DataFrame, agreement: Agreement | None, fit: FittedModel | None) -> Methods:
    """Describe how `images`, an image frame of `ReportedImage` without duplicates, were measured and analysed."""
    analysed = images[images["status"] == "ok"]
    if analysed.empty:
        return Methods("No photograph has been analysed.", [])
    sentences = [
        *describe_software(analysed, len(images)),
        *describe_segmentation(analysed),
        *describe_trees(analysed),
        *describe_measures(),
        *describe_scales(analysed),
        *describe_quality_control(analysed),
        *describe_review(analysed),
        *(describe_regrading(agreement) if agreement else ()),
        *describe_repeatability(analysed),
        *(describe_model(fit) if fit else ()),
    ]
    text = " ".join(sentences)
    keys = list(dict.fromkeys(CITATION.findall(text)))
    return Methods(
        text=CITATION.sub(lambda citation: f"[{keys.index(citation[1]) + 1}]", text),
        references=[REFERENCES[key].format(versions=join_distinct(analysed["version"])) for key in keys],
    )
