"""python -m training.landmarks PACK: label each packed photograph's disc and fovea with the installed networks.

The two fields of each DeepDRiD eye are also registered, so that a label can be transferred from one to the other.
The result is `PACK/landmarks.json`.
"""

import json
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import click
import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels
from retigraph.core.rasters import downsample_image
from retigraph.graph import Frame
from retigraph.ingest.reading.field import FRAME_SIDE_PX
from retigraph.ingest.segmentation.disc import find_disc
from retigraph.ingest.segmentation.evidence import run_segmentation_network
from retigraph.ingest.segmentation.overview import predict_overview
from training.pack import PackedImage, list_packed_images

FILE_NAME = "landmarks.json"
PACKED_FRAME = Frame(0, 0, FRAME_SIDE_PX, FRAME_SIDE_PX, FRAME_SIDE_PX, FRAME_SIDE_PX)
PAIRED_DATASET = "DeepDRiD-full"  # the ids of one eye's two fields differ only in their last character
MAX_DESCRIPTOR_RATIO = 0.8  # Lowe's ratio test
MAX_REPROJECTION_ERROR_PX = 4.0
MIN_INLIER_COUNT = 25
MAX_DISC_OFFSET_DD = 0.15  # between the two fields' discs, once registered


@dataclass(frozen=True)
class Landmarks:
    """Model-labelled landmarks of one photograph, in packed pixels. Each is None where it was not found."""

    disc: tuple[float, float, float] | None = None  # x, y and diameter
    fovea: tuple[float, float] | None = None
    other_field: str | None = None  # the file stem of the same eye's other field
    homography: list[list[float]] | None = None  # from the other field's pixels to this one's


def read_landmarks(pack_directory: Path) -> dict[str, Landmarks]:
    """Return the landmarks of each packed image by its file stem."""
    return {stem: Landmarks(**fields) for stem, fields in json.loads((pack_directory / FILE_NAME).read_text()).items()}


def apply_homography(homography: Floats, xy: complex) -> complex:
    """Return the point `xy` transformed by a (3, 3) `homography`."""
    x, y, scale = homography @ (xy.real, xy.imag, 1)
    return complex(x / scale, y / scale)


def locate_landmarks(image: PackedImage) -> tuple[Landmarks, Pixels]:
    """Return the installed networks' landmarks, and their vessel map at half resolution."""
    rgb = image.read_rgb()
    overview = predict_overview(rgb, PACKED_FRAME)
    vessel, _, _, disc_probability = run_segmentation_network(rgb, overview.as_left_eye)
    field = (rgb[..., 0] > 2).view(np.uint8)
    disc = find_disc(disc_probability, vessel, field, PACKED_FRAME, False)
    landmarks = Landmarks((disc.x, disc.y, disc.diameter) if disc else None, overview.fovea)
    return landmarks, (255 * downsample_image(vessel, 2)).astype(np.uint8)


def estimate_homography(source: Pixels, target: Pixels) -> Floats | None:
    """Return the homography, in packed pixels, between two half-resolution vessel maps; None if too few match."""
    detector = cv2.SIFT.create()
    source_points, source_descriptors = detector.detectAndCompute(source, None)
    target_points, target_descriptors = detector.detectAndCompute(target, None)
    if min(len(source_points), len(target_points)) < MIN_INLIER_COUNT:
        return None
    candidates = cv2.BFMatcher().knnMatch(source_descriptors, target_descriptors, k=2)
    matches = [best for best, second in candidates if best.distance < MAX_DESCRIPTOR_RATIO * second.distance]
    if len(matches) < MIN_INLIER_COUNT:
        return None
    source_xy = 2 * np.array([source_points[match.queryIdx].pt for match in matches]) + 0.5
    target_xy = 2 * np.array([target_points[match.trainIdx].pt for match in matches]) + 0.5
    homography, inliers = cv2.findHomography(source_xy, target_xy, cv2.RANSAC, MAX_REPROJECTION_ERROR_PX)
    return np.asarray(homography, float) if inliers.sum() >= MIN_INLIER_COUNT else None


def label_eye(images: list[PackedImage]) -> dict[str, Landmarks]:
    """Return the landmarks of one eye's `images` by file stem, with their registration if there are two."""
    cv2.setNumThreads(1)
    landmarks, vessel_maps = zip(*map(locate_landmarks, images), strict=True)
    stems = [image.path.stem for image in images]
    unregistered = dict(zip(stems, landmarks, strict=True))
    if len(images) != 2 or (homography := estimate_homography(*vessel_maps)) is None:
        return unregistered
    first, second = landmarks
    if first.disc is None or second.disc is None:
        return unregistered
    disc_offset = abs(apply_homography(homography, complex(*first.disc[:2])) - complex(*second.disc[:2]))
    if disc_offset > MAX_DISC_OFFSET_DD * second.disc[2]:
        return unregistered
    return {
        stems[0]: replace(first, other_field=stems[1], homography=np.linalg.inv(homography).tolist()),
        stems[1]: replace(second, other_field=stems[0], homography=homography.tolist()),
    }


@click.command(help=__doc__)
@click.argument("pack", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(pack: Path) -> None:
    """Write the landmarks of every image in `pack`."""
    images_by_eye = defaultdict(list)
    for image in list_packed_images(pack):
        images_by_eye[image.path.stem[:-1] if image.dataset == PAIRED_DATASET else image.path.stem].append(image)
    with ProcessPoolExecutor() as pool:
        eyes = list(pool.map(label_eye, images_by_eye.values()))
    fields_by_stem = {stem: asdict(landmarks) for eye in eyes for stem, landmarks in eye.items()}
    (pack / FILE_NAME).write_text(json.dumps(fields_by_stem))


if __name__ == "__main__":
    main()
