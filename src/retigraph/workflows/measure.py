"""One photograph, from its file or its pixels to its result."""

import json
import os
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from retigraph.catalogue.vasculature import PARTS
from retigraph.cohort.cameras.image_records import calibrate_records
from retigraph.cohort.cameras.stated_scales import is_plausible_scale, validate_scale
from retigraph.core.errors import InputError, NotARetinaError
from retigraph.core.laterality import resolve_eye
from retigraph.core.options import DEFAULT_METHOD, validate_method
from retigraph.ingest.reading.inputs import Input, compute_checksum, format_path, normalise_name, strip_extension
from retigraph.record import Acquisition, Identity, Provenance, Record, Verdict, convert_table_to_rows
from retigraph.workflows.provenance import compute_fingerprint, stamp_analysis, stamp_ingest
from retigraph.workflows.result import Result

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from retigraph.analysis.analyse import Analysis
    from retigraph.ingest.reading.photograph import Photograph, Source

PIXEL_CHECKSUM_ROW_STEP = 8  # every eighth row is enough to tell photographs apart


def measure(
    path: str | Path | ArrayLike,
    *,
    vessels: str | Path | ArrayLike | None = None,
    av: str | Path | ArrayLike | None = None,
    disc: str | Path | ArrayLike | None = None,
    av_colours: str | None = None,
    method: str = DEFAULT_METHOD,
    um_per_px: float | None = None,
    eye: str | None = None,
) -> Result:
    """Measure one photograph, with no database.

    Parameters
    ----------
    path : str, Path or array
        The photograph's file, or its pixels: (rows, columns, 3) in RGB order, or (rows, columns) if it is grey.
    vessels, av, disc : str, Path or array, optional
        Your own masks, of the photograph's size, in place of the network's. `av` is red for arteries, blue for veins,
        green for both and white for unknown.
    av_colours : str, optional
        Another colour code for `av`, as in "artery=blue,vein=red".
    method : {"dominant-sets", "zhao2019", "joshi2014"}, optional
        The method that builds and labels the trees.
    um_per_px : float, optional
        Microns per pixel. By default, DICOM's spacing, or else an estimate from this one photograph's disc.
    eye : {"left", "right"}, optional
        Which eye it is, if you know. This also tells which way up the photograph is.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the photograph or a mask cannot be used, or it shows no retina.

    Examples
    --------
    >>> result = retigraph.measure(skimage.data.retina())
    >>> result.avr, result.table("vessels")
    """
    validate_method(method)
    if um_per_px is not None:
        validate_scale(um_per_px)
    if eye not in (None, "left", "right"):
        raise InputError(f"eye must be 'left' or 'right', not {eye!r}")
    source = resolve_source(path)
    mask_arguments = {"vessels": vessels, "av": av, "disc": disc}
    masks = {role: resolve_source(mask) for role, mask in mask_arguments.items() if mask is not None}
    try:
        result = analyse_record(ingest_source(source, masks, av_colours, eye), method)
    except (InputError, OSError) as error:
        name = source.name if isinstance(source, Path) else "the array"
        raise InputError(f"{name}: {describe_input_error(error)}") from None
    result = replace(result, acquisition=replace(result.acquisition, given_um_per_px=um_per_px))
    (result,), _ = calibrate_records([result])  # `scale_note` says what the messages would
    return result


def resolve_source(argument: str | Path | ArrayLike) -> Source:
    """Convert a user's `argument` to an absolute path or an array."""
    return Path(argument).absolute() if isinstance(argument, str | os.PathLike) else np.asarray(argument)


def ingest_source(source: Source, masks: Mapping[str, Source], av_colours: str | None, eye: str | None) -> Record:
    """Ingest a file or an array for `measure`. An array cannot be read again, so the record keeps it for overlays."""
    from retigraph.ingest.reading.photograph import read_photograph

    record = Record(Identity(image="array"), acquisition=Acquisition(metadata_eye=eye))
    if not isinstance(source, Path):
        photograph = read_photograph(source)
        return replace(ingest_photograph(record, photograph, masks, av_colours), photograph=photograph.rgb.copy())
    if source.is_dir():
        raise InputError("it is a directory; give one photograph, or use `retigraph measure`")
    name = strip_extension(normalise_name(source.name))
    identity = Identity(image=name, path=format_path(source), content=compute_checksum(source))
    return ingest_photograph(replace(record, identity=identity), read_photograph(source), masks, av_colours)


def process_input(item: Input, method: str | None) -> Record:
    """Ingest `item`, and analyse it unless `method` is None. An unusable file gives a record with the reason."""
    from retigraph.ingest.reading.photograph import read_photograph

    record = create_record(item)
    try:
        content = compute_checksum(item.path)
        record = replace(record, identity=replace(record.identity, content=content))
        photograph = read_photograph(item.path)
        record = replace(record, identity=add_pixel_identity(record.identity, photograph))
        if item.problem:
            raise InputError(item.problem)
        provenance = describe_sources(item, content)
        ingested = ingest_photograph(replace(record, provenance=provenance), photograph, item.masks, item.av_colours)
        return analyse_record(ingested, method) if method else ingested
    except NotARetinaError as error:
        provenance = stamp_ingest(describe_sources(item, content))
        return replace(record, provenance=provenance, verdict=Verdict("refused", reason=str(error)))
    except (InputError, OSError, MemoryError) as error:  # the record has no fingerprint, so the next job retries it
        return replace(record, verdict=Verdict("failed", reason=describe_input_error(error)))


def create_record(item: Input) -> Record:
    """Return a record with what is known of `item` before its file is read."""
    identity = Identity(image=item.name, path=format_path(item.path))
    return Record(identity, acquisition=Acquisition(metadata_eye=item.eye))


def add_pixel_identity(identity: Identity, photograph: Photograph) -> Identity:
    height, width = photograph.rgb.shape[:2]
    pixel_checksum = zlib.crc32(photograph.rgb[::PIXEL_CHECKSUM_ROW_STEP].tobytes())
    return replace(identity, width=width, height=height, pixel_checksum=pixel_checksum)


def describe_sources(item: Input, content: str) -> Provenance:
    """Return the mask files and the fingerprint of `item`, whose photograph has the checksum `content`."""
    checksums = {role: compute_checksum(path) for role, path in item.masks.items()}
    files = {role: [format_path(path.absolute()), checksums[role]] for role, path in item.masks.items()}
    return Provenance(
        fingerprint=compute_fingerprint(content, checksums, item.av_colours),
        mask_files=json.dumps(files, sort_keys=True) if files else None,
        av_colours=item.av_colours,
    )


def describe_input_error(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory for this image; try fewer --jobs"
    if isinstance(error, OSError) and error.filename:
        return f"cannot read {format_path(error.filename)}: {error.strerror}"
    return str(error)


def ingest_photograph(
    record: Record, photograph: Photograph, masks: Mapping[str, Source], av_colours: str | None
) -> Record:
    """Return `record` with the vessel graph of `photograph`, built with the user's `masks` by role."""
    from retigraph.ingest.build import build_graph
    from retigraph.ingest.reading.mask_validation import validate_masks
    from retigraph.ingest.reading.masks import read_masks

    graph = build_graph(photograph.rgb, read_masks(masks, photograph.rgb.shape, av_colours))
    validate_masks(graph, colours_named=av_colours is not None)
    # Some cameras write a placeholder such as 1 mm as their pixel spacing.
    dicom_scale = photograph.um_per_px if is_plausible_scale(photograph.um_per_px or 0) else None
    return replace(
        record,
        verdict=Verdict("ingested", reason="not analysed yet"),
        provenance=stamp_ingest(replace(record.provenance, masks=", ".join(graph.scene.given) or None)),
        acquisition=replace(record.acquisition, dicom_eye=photograph.eye, dicom_um_per_px=dicom_scale),
        graph=graph,
    )


def run_analysis(record: Record, method: str | None = None) -> Analysis:
    """Analyse the graph of `record` with its corrections and stated eye, by `method` or else by its own."""
    from retigraph.analysis.analyse import analyse_graph
    from retigraph.analysis.quality.gate import StoredVerdict

    if record.graph is None:
        raise InputError(f"{record.identity.image} has no vessel graph: {record.verdict.reason}")
    method = method or record.provenance.method or DEFAULT_METHOD
    stored = StoredVerdict(
        quality=record.measures.get_number("quality"),
        reason=record.verdict.reason,
        detected_eye=record.measures.get_text("detected_eye"),
    )
    return analyse_graph(record.graph, method, record.edits, record.acquisition.stated_eye, stored=stored)


def analyse_record(record: Record, method: str | None = None) -> Result:
    """Return `record` with the measures, tables and corrections that `run_analysis` gives."""
    analysis = run_analysis(record, method)
    result = Result.from_record(record).with_properties(analysis.image)
    result = result.with_properties({"eye": resolve_record_eye(result)})
    analysed_graph = analysis.vasculature.graph
    return replace(
        result,
        provenance=stamp_analysis(result.provenance),
        missing_reasons=analysis.missing_reasons,
        tables={name: convert_table_to_rows(columns, PARTS[name]) for name, columns in analysis.tables.items()},
        edits=analysis.corrections,
        atlas_map=analysis.atlas_map,
        corrected_graph=None if analysed_graph is record.graph else analysed_graph,
    )


def resolve_record_eye(record: Record) -> str | None:
    return resolve_eye(
        graded=record.measures.get_text("graded_eye"),
        metadata=record.acquisition.metadata_eye,
        dicom=record.acquisition.dicom_eye,
        detected=record.measures.get_text("detected_eye"),
    )
