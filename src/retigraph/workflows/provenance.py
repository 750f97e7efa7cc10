"""Checksums of what produces an image's graph and values, by which a job detects results that are out of date."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from retigraph import __version__
from retigraph.record import Provenance


def compute_digest(*parts: object) -> str:
    """Return the SHA-256 of `parts` as JSON."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def compute_weights_checksum(directory: Path) -> str:
    """Return a checksum of the ONNX and JSON files below `directory`.

    JSON is hashed by value, because Git changes its line endings on Windows.
    """
    networks = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in directory.rglob("*.onnx")}
    tables = {
        path.relative_to(directory).as_posix(): json.loads(path.read_bytes()) for path in directory.rglob("*.json")
    }
    return compute_digest(networks, tables)[:12]


@cache
def get_model_checksum(stage: str) -> str:
    """Return the checksum of the learned weights of `stage`, which is "ingest" or "analysis"."""
    return compute_weights_checksum(Path(str(files(f"retigraph.{stage}"))))


def compute_fingerprint(content: str | None, masks: Mapping[str, str | None], av_colours: str | None) -> str:
    """Return a checksum of all that determines a graph. `content` and the values of `masks` are checksums of files."""
    return compute_digest(content, masks, av_colours if masks else None, get_model_checksum("ingest"), __version__)[:32]


def stamp_analysis(provenance: Provenance) -> Provenance:
    """Return `provenance` with the `model` and `version` of an analysis that runs now."""
    model = compute_digest(provenance.ingest_model, get_model_checksum("analysis"))[:12]
    return replace(provenance, model=model, version=__version__)


def stamp_ingest(provenance: Provenance) -> Provenance:
    """Return `provenance` with the models and versions of an ingest that runs now."""
    return stamp_analysis(replace(provenance, ingest_model=get_model_checksum("ingest"), ingest_version=__version__))
