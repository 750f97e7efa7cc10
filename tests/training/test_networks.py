"""Run each network's training command on tiny input, with small random backbones in place of pretrained ones."""

import shutil

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from retigraph.analysis.analyse import analyse_graph
from retigraph.core.rasters import fill_polygon
from retigraph.ingest.reading.field import FRAME_SIDE_PX
from retigraph.ingest.segmentation.overview import OUTPUT_NAMES
from training import landmarks, pack
from training.datasets import compute_sampling_probabilities

SHIFT_PX = 40  # between the two fields of the DeepDRiD eye
SHORT_RUN = ["--seconds", "1e-6", "1e-6", "--phantoms", "1"]
# torch deprecates its TorchScript exporter, which training.export uses on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def run_command(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def write_dataset(directory, images_by_id, masks_by_role=None):
    for image_id, rgb in images_by_id.items():
        for role, pixels in {"images": rgb, **(masks_by_role or {})}.items():
            (directory / role).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(directory / role / f"{image_id}.png", compress_level=0)
    (directory / "split.csv").write_text("id,split\n" + "".join(f"{image_id},train\n" for image_id in images_by_id))


def run_onnx(path, **inputs):
    import onnxruntime

    return onnxruntime.InferenceSession(path).run(None, inputs)


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory, photograph, graph):
    directory = tmp_path_factory.mktemp("data")
    disc = graph.scene.disc
    disc_mask = 255 * fill_polygon(disc.outline, photograph.shape)
    cup_mask = 255 * fill_polygon((disc.outline + disc.centre) / 2, photograph.shape)
    write_dataset(
        directory / "HRF", {"01_h": photograph}, {"av": analyse_graph(graph).rasterise_labels().av, "disc": disc_mask}
    )
    write_dataset(directory / "PAPILA", {"RET011OS": photograph}, {"disc": disc_mask, "cup": cup_mask})
    shifted = np.roll(photograph, SHIFT_PX, axis=1) * (photograph[..., :1] > 20)
    write_dataset(directory / "DeepDRiD-full", {"1_l1": photograph, "1_l2": shifted})
    (directory / "DeepDRiD-full" / "grades.csv").write_text("id,good,clarity,artefact,eye\n1_l1,1,8,4,left\n")
    return directory


@pytest.fixture(scope="module")
def pack_directory(tmp_path_factory, data_directory):
    directory = tmp_path_factory.mktemp("pack")
    run_command(pack.main, data_directory, directory)
    run_command(landmarks.main, directory)
    return directory


@pytest.fixture
def torch(monkeypatch):
    timm = pytest.importorskip("timm")
    create_model = timm.create_model

    def create_small_model(name, pretrained, **options):
        sizes = {"depth": 3, "embed_dim": 8, "num_heads": 1} if name.startswith("vit") else {}
        return create_model(name, pretrained=False, **options, **sizes)

    monkeypatch.setattr(timm, "create_model", create_small_model)
    return pytest.importorskip("torch")


def test_datasets_are_sampled_in_proportion_to_their_weights():
    probabilities = compute_sampling_probabilities(["a", "a", "b"], {"a": 1, "b": 3, "absent": 9})
    assert probabilities == pytest.approx([0.125, 0.125, 0.75])


def test_pack_holds_framed_photographs_masks_and_labels(pack_directory):
    graded, _, _, outlined = pack.list_packed_images(pack_directory)
    assert graded.read_labels() == {"temporal_right": 1, "good": 1, "clarity": 0.8, "artefact": 0.4}
    assert graded.read_mask("disc") is None
    assert outlined.is_validation
    assert outlined.read_rgb().shape == (FRAME_SIDE_PX, FRAME_SIDE_PX, 3)
    assert outlined.read_mask("cup").sum() / outlined.read_mask("disc").sum() == pytest.approx(0.25, abs=0.02)


def test_two_fields_of_one_eye_are_registered(pack_directory):
    landmarks_by_stem = landmarks.read_landmarks(pack_directory)
    first = landmarks_by_stem["DeepDRiD-full+1_l1"]
    second = landmarks_by_stem[first.other_field]
    transferred = landmarks.apply_homography(np.array(first.homography), complex(*second.disc[:2]))
    assert abs(complex(*second.disc[:2]) - complex(*first.disc[:2])) > 10
    assert abs(transferred - complex(*first.disc[:2])) < 4


def test_fit_disc_exports_a_network(torch, pack_directory, tmp_path, monkeypatch):
    from training import fit_disc
    from training.disc import batches, examples

    monkeypatch.setattr(batches, "BATCH_SIZE", 2)
    monkeypatch.setattr(examples, "MIRROR_AXES", [(3,)])
    monkeypatch.setattr(examples, "TEACHER_VIEW_SCALES", [1])
    options = ["--seconds", 1e-6, "--teacher-seconds", 1e-6, "--phantoms", 1]
    assert "PAPILA cup_to_disc" in run_command(fit_disc.main, pack_directory, tmp_path, *options)
    maps, visibility = run_onnx(tmp_path / "disc.onnx", rgb=np.zeros((1, 160, 160, 3), np.uint8))
    assert maps.shape == (1, 2, 80, 80)
    assert 0 < visibility[0] < 1


def test_trainer_resumes_from_its_checkpoint(torch, tmp_path):
    from training.trainer import Trainer, TrainingTask

    def train_network():
        batches = iter(lambda: (torch.ones(1, 1), torch.ones(1, 1)), None)
        task = TrainingTask(batches, torch.nn.functional.mse_loss, lambda network: {})
        return Trainer(torch.nn.Linear(1, 1), task, tmp_path / "checkpoint.pt", 0.9).train_for(1e-6)

    assert torch.equal(train_network().weight, train_network().weight)


def test_fit_overview_exports_a_network(torch, pack_directory, tmp_path):
    from training import fit_overview

    run_command(fit_overview.main, pack_directory, tmp_path, *SHORT_RUN)
    log_odds, fovea_map = run_onnx(tmp_path / "overview.onnx", rgb=np.zeros((1, 320, 320, 3), np.uint8))
    assert log_odds.shape == (1, len(OUTPUT_NAMES))
    assert fovea_map.shape == (1, 40, 40)


@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_segmentation_training_exports_a_network(torch, pack_directory, tmp_path, monkeypatch):
    from training import __main__ as fit_segmentation
    from training.segmentation import batches, network

    side = 128
    small_pack = shutil.copytree(pack_directory, tmp_path / "pack")
    for path in small_pack.glob("*.*g"):
        cv2.imwrite(path, cv2.resize(cv2.imread(path), (side, side), interpolation=cv2.INTER_AREA))
    monkeypatch.setattr(network, "TEACHER_GRID_SIDE", side // 16)
    monkeypatch.setattr(batches, "draw_example", lambda seed: (torch.ones(3, side, side), torch.ones(4, side, side)))
    run_command(fit_segmentation.main, small_pack, tmp_path, *SHORT_RUN)
    assert run_onnx(tmp_path / "model.onnx", rgb=np.zeros((1, 96, 160, 3), np.uint8))[0].shape == (1, 16, 48, 80)


def test_fit_widths_exports_a_network(torch, data_directory, tmp_path, monkeypatch):
    from training import fit_widths
    from training.widths.examples import build_phantom_examples

    monkeypatch.setattr(fit_widths, "MODEL_PATH", tmp_path / "widths.onnx")
    run_command(fit_widths.main, data_directory, "--retakes", 1, "--phantoms", 0, "--steps", 2)
    (example,) = build_phantom_examples(np.random.default_rng(0))
    assert run_onnx(fit_widths.MODEL_PATH, **example.inputs)[0].shape == example.width_dd.shape
