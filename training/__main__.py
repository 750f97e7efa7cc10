"""python -m training PACK WORK: train WORK/model.onnx, which segments vessels, arteries, veins and the disc.

A teacher on DINOv2-large learns the graders' labels and labels the other photographs. The shipped network, from
training/weights.pt, then learns from both. It needs a GPU with 80 GB. Run the command again to resume.
"""

from functools import partial
from pathlib import Path

import click
import torch

from training.export import export_quantised
from training.segmentation.batches import STUDENT_DATASET_WEIGHTS, generate_batches, insert_phantoms
from training.segmentation.examples import SegmentationExample, load_examples
from training.segmentation.network import ExportedStudent, Student, Teacher
from training.segmentation.objective import compute_loss, validate
from training.trainer import Trainer, TrainingTask

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.pt")  # of ingest/models/model.onnx, before quantisation
MAX_IMAGES_PER_DATASET = 300
CALIBRATION_INTERVAL = 80  # every so many examples


def load_shipped_network() -> Student:
    """Return the network of `SHIPPED_WEIGHTS`."""
    network = Student()
    network.load_state_dict(torch.load(SHIPPED_WEIGHTS, map_location="cpu"))
    return network


def export_student(student: Student, examples: list[SegmentationExample], work_directory: Path) -> None:
    """Write `weights.pt` and `model.onnx` in `work_directory`."""
    torch.save(
        {name: value.half().cpu() for name, value in student.state_dict().items()}, work_directory / "weights.pt"
    )
    inputs = [example.rgb.permute(1, 2, 0)[None].cpu().numpy() for example in examples[::CALIBRATION_INTERVAL]]
    export_quantised(ExportedStudent(student), inputs, work_directory / "model.onnx", {1: "rows", 2: "columns"})


@click.command(help=__doc__)
@click.argument("pack", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seconds", nargs=2, default=(400.0, 800.0), help="Training time of the teacher and of the student.")
@click.option("--phantoms", default=300, help="The number of phantoms among the student's examples.")
@click.option("--seed", default=0)
def main(pack: Path, work: Path, seconds: tuple[float, float], phantoms: int, seed: int) -> None:
    """Train the teacher and the student, and export the student."""
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True
    examples = load_examples(pack, STUDENT_DATASET_WEIGHTS, MAX_IMAGES_PER_DATASET)
    compute_metrics = partial(validate, examples)
    task = TrainingTask(generate_batches(examples, None), compute_loss, compute_metrics)
    teacher = Trainer(Teacher(load_shipped_network()), task, work / "teacher.pt", 0.95).train_for(seconds[0])
    task = TrainingTask(insert_phantoms(generate_batches(examples, teacher), phantoms), compute_loss, compute_metrics)
    student = Trainer(load_shipped_network(), task, work / "student.pt", 0.99).train_for(seconds[1])
    export_student(student, examples, work)


if __name__ == "__main__":
    main()
