"""Cameras in a real store. Each test uses a file size of its own, since cameras span the shared store's datasets."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from retigraph.cli.calibrate import calibrate
from retigraph.cohort.cameras.image_records import calibrate_records
from retigraph.record import Record
from retigraph.store import cohort, images
from retigraph.workflows import cameras
from tests.cohort.cameras.synthetic import make_disc_diameters

READ_IMAGES = """
MATCH (:Dataset {name: $dataset})-[:HAS_IMAGE]->(image:Image)
RETURN image.image AS image, image.camera AS camera, image.um_per_px AS um_per_px, image.um_per_px_se AS um_per_px_se,
    image.scale_source AS scale_source, image.crae_um AS crae_um, image.crae_bennett_um AS crae_bennett_um,
    [(image)-[:TAKEN_WITH]->(camera) | camera {.name, .um_per_px, .um_per_px_se, .calibrated}] AS nodes
ORDER BY image
"""


class Study:
    """Datasets whose names, camera name and file size no other test has."""

    def __init__(self, store, name):
        self.store = store
        self.name = name
        self.camera = f"camera of {name}"
        self.records = []

    def get_dataset(self, suffix):
        return f"{self.name} {suffix}"

    def write(self, suffix, median_disc_px, image_count, **properties):
        dataset = self.get_dataset(suffix)
        optics = {"width": 5000 + zlib.crc32(self.name.encode()) % 5000, "height": 77, "field_shape": 1.0}
        optics |= {"field_diameter_px": 1000.0, "status": "ok", "gradable": True, "crae_px": 12.0}
        given = {name: value for name, value in properties.items() if name.startswith(("given", "axial"))}
        records = []
        for disc_px in make_disc_diameters(median_disc_px, image_count):
            name = f"{len(self.records) + len(records):03}"
            identity = {"dataset": dataset, "image": name, "content": dataset + name, "disc_diameter_px": disc_px}
            records.append(Record.from_properties(optics | identity | properties))
        cohort.add_dataset(self.store.database, dataset)
        self.store.database.transact(lambda run: [images.write_image(run, dataset, each, given) for each in records])
        self.records += records

    def finalize(self, suffix):
        cameras.finalize_cameras(self.store.database, self.get_dataset(suffix))

    def add(self, suffix, median_disc_px, image_count, **properties):
        self.write(suffix, median_disc_px, image_count, **properties)
        self.finalize(suffix)

    def read(self, *suffixes):
        rows = [
            row for each in suffixes for row in self.store.database.read(READ_IMAGES, dataset=self.get_dataset(each))
        ]
        assert all([node["name"] for node in row["nodes"]] == [row["camera"]] for row in rows)
        return rows

    def read_values(self, name, *suffixes):
        return {row[name] for row in self.read(*suffixes)}

    def remove(self, suffix):
        names = [record.identity.image for record in self.records]
        cohort.remove_images(self.store.database, self.get_dataset(suffix), names)
        self.finalize(suffix)


@pytest.fixture
def study(store, request):
    study = Study(store, request.node.name)
    yield study
    for dataset in {record.identity.dataset for record in study.records}:
        study.remove(dataset.rpartition(" ")[2])
        cohort.remove_dataset_if_empty(store.database, dataset)


def test_two_datasets_give_same_microns_as_one(study, capsys):
    study.add("cases", 145, 15)
    before = study.read("cases")[0]["um_per_px"]
    study.add("controls", 156, 15)
    rows = study.read("cases", "controls")
    as_one_dataset, _ = calibrate_records([record.with_properties({"dataset": "one"}) for record in study.records])
    for name in ("camera", "um_per_px", "um_per_px_se", "crae_um"):
        assert [row[name] for row in rows] == [record[name] for record in as_one_dataset]
    expected_node = {name: rows[0][name] for name in ("um_per_px", "um_per_px_se")}
    assert rows[0]["nodes"] == [expected_node | {"name": rows[0]["camera"], "calibrated": False}]
    assert f"({rows[0]['um_per_px'] / before - 1:+.2%})" in capsys.readouterr().err

    study.remove("controls")
    assert study.read_values("um_per_px", "cases") == {before}
    study.remove("cases")
    assert study.store.database.read("MATCH (c:Camera {name: $name}) RETURN c", name=rows[0]["camera"]) == []


def test_second_wave_inherits_name_and_stated_scale(study):
    study.add("waves", 150, 5, given_um_per_px=13.0, given_camera=study.camera)
    study.add("waves", 150, 5, crae_px=12.5)
    rows = study.read("waves")
    assert [row["crae_um"] for row in rows] == [156] * 5 + [162.5] * 5
    assert rows[-1]["nodes"] == [{"name": study.camera, "um_per_px": 13, "um_per_px_se": None, "calibrated": True}]


def test_fixed_scale_moves_only_on_calibrate(study, db, capsys):
    study.add("old", 150, 51, given_camera=study.camera)
    published = study.read("old")
    assert published[0]["nodes"][0]["calibrated"]
    capsys.readouterr()
    study.add("new", 140, 21, given_camera=study.camera)
    assert study.read("old") == published
    assert study.read_values("crae_um", "old", "new") == {144}
    assert capsys.readouterr().err == ""

    calibrate(["--dataset", study.get_dataset("new"), "--db", str(db)], standalone_mode=False)
    (crae_um,) = study.read_values("crae_um", "old", "new")
    assert crae_um == pytest.approx(144 * 1.02, rel=0.005)
    output = capsys.readouterr()
    assert study.camera in output.out
    assert f"51 images in {study.get_dataset('old')!r} moves from 12 to" in output.err


def test_unrelated_dataset_under_same_name_leaves_provisional_scale(study):
    study.add("old", 150, 15, given_camera=study.camera)
    published = study.read("old")
    study.add("new", 110, 21, given_camera=study.camera)
    assert study.read("old") == published
    assert study.read_values("camera", "new") == {f"{study.camera} ({study.get_dataset('new')})"}


def test_name_and_axial_length_reach_other_datasets_of_fixed_camera(study):
    study.add("old", 150, 51, axial_length=21.82)
    study.add("new", 150, 3, given_camera=study.camera, axial_length=23.82)
    assert study.read_values("camera", "old", "new") == {study.camera}
    assert study.read("new")[0]["crae_bennett_um"] == pytest.approx(144 * 1.1)

    first = study.records[0].identity
    cohort.update_images(study.store.database, first.dataset, {first.image: {"axial_length": 19.82}})
    cameras.finalize_image_scale(study.store.database, first.dataset, first.image)
    assert study.read("old")[0]["crae_bennett_um"] == pytest.approx(144 * 0.9)


def test_corrected_disc_moves_provisional_scale(study):
    study.add("small", 150, 1)
    first = study.records[0].identity
    cohort.update_images(study.store.database, first.dataset, {first.image: {"disc_diameter_px": 180.0}})
    cameras.finalize_image_scale(study.store.database, first.dataset, first.image)
    assert study.read_values("crae_um", "small") == {120}


def test_concurrent_jobs_agree_on_one_camera(study):
    suffixes = ["a", "b", "c", "d"]
    for index, suffix in enumerate(suffixes):
        study.write(suffix, 148 + 2 * index, 7)
    with ThreadPoolExecutor(len(suffixes)) as pool:
        list(pool.map(study.finalize, suffixes))
    expected, _ = calibrate_records(study.records)
    assert study.read_values("um_per_px", *suffixes) == {expected[0]["um_per_px"]}


def test_interrupted_calibration_is_finished_by_any_later_command(study, monkeypatch):
    study.add("old", 150, 5)
    study.write("new", 160, 5)

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(cameras, "_write_scales", interrupt)
        with pytest.raises(KeyboardInterrupt):
            study.finalize("new")
    study.finalize("unrelated")
    assert len(study.read_values("crae_um", "old", "new")) == 1
