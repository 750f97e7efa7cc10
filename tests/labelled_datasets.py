"""A tiny labelled dataset of phantoms, laid out like the public ones, for the training and benchmark entry points."""

import numpy as np
from PIL import Image

from retigraph.analysis.rasterise import AV_COLOURS
from retigraph.graph import ARTERY, VEIN
from tests.phantoms import CENTRE, Vessel, draw_phantom, make_bifurcation, make_ray

SIDE_PX = 384


def write_labelled_dataset(directory, split_by_id):
    """Write a phantom for each image id, with its masks, junction points and split."""
    for subdirectory in ("images", "av", "av2", "vessels", "disc", "junctions"):
        (directory / subdirectory).mkdir(parents=True)
    for index, image_id in enumerate(split_by_id):
        degrees = 25 * index
        vessels = [
            Vessel(
                make_ray(degrees + 200, -0.08, 0.1, CENTRE + 0.14 * np.exp(1j * np.radians(degrees + 100))),
                0.008,
                ARTERY,
            )
        ]
        for quadrant, label in enumerate((ARTERY, VEIN, ARTERY, VEIN)):
            vessels += make_bifurcation(0.24, degrees + 90 * quadrant, label)
        rgb, masks = draw_phantom(vessels, SIDE_PX)
        av = AV_COLOURS[masks.classes]
        for name, pixels in {"images": rgb, "av": av, "av2": av, "vessels": masks.vessels, "disc": masks.disc}.items():
            Image.fromarray(pixels).save(directory / name / f"{image_id}.png")
        xy = vessels[1].path[-1] * SIDE_PX
        (directory / "junctions" / f"{image_id}.csv").write_text(f"kind,x,y\nbifurcation,{xy.real},{xy.imag}\n")
    rows = "".join(f"{image_id},{split}\n" for image_id, split in split_by_id.items())
    (directory / "split.csv").write_text(f"id,split\n{rows}")
