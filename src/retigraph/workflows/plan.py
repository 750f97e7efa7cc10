"""Match input files to stored images by content, and decide what remains to be done for each file."""

import json
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from pathlib import Path

from tqdm import tqdm

from retigraph.core.errors import InputError
from retigraph.core.grouping import group_by
from retigraph.core.options import CameraOptions
from retigraph.ingest.reading.inputs import Input, compute_checksum, format_path
from retigraph.record import Record
from retigraph.workflows.measure import process_input
from retigraph.workflows.provenance import compute_fingerprint

CLASS_ROLES = {"av", "artery", "vein"}
# What a mask of each role replaces, in the terms of the property `Image.masks`.
MASKS_BY_ROLE = dict.fromkeys(CLASS_ROLES, ("av", "vessels")) | {"vessels": ("vessels",), "disc": ("disc",)}


@dataclass(frozen=True)
class LoadOptions:
    """The options of `run`, `ingest` and `analyze`. A stored value changes only if its option is given."""

    analyse: bool = True
    method: str | None = None
    replace: bool = False  # whether a different photograph may replace a stored image of the same name
    forget_masks: bool = False
    camera: CameraOptions = field(default_factory=CameraOptions)


@dataclass(frozen=True)
class StoredImage:
    """The properties of an `Image` that planning reads."""

    image: str
    path: str
    content: str | None
    status: str
    width: int | None
    height: int | None
    fingerprint: str | None
    masks: str | None
    mask_files: str | None
    av_colours: str | None
    metadata_eye: str | None
    metadata_camera: str | None
    metadata_um_per_px: float | None
    method: str | None
    model: str | None
    version: str | None
    ingest_model: str | None

    @classmethod
    def from_record(cls, record: Record) -> StoredImage:
        return cls(*(record[field.name] for field in fields(cls)))

    @property
    def has_metadata_scale(self) -> bool:
        return self.metadata_camera is not None or self.metadata_um_per_px is not None

    @property
    def is_placeholder(self) -> bool:
        """Whether the image stands for a file that could not be read, and so for no photograph."""
        return self.status == "failed" and self.width is None


class Step(Enum):
    MEASURE = auto()
    UNCHANGED = auto()
    KEEP = auto()  # the graph is out of date, but the masks that it was made from are unavailable
    REFUSE = auto()  # a different photograph is stored under this name


@dataclass(frozen=True)
class Task:
    """What to do with one input file."""

    step: Step
    item: Input  # under its name in the store
    stored: StoredImage | None = None  # the image that has this name
    new_paths: dict[str, str] = field(default_factory=dict)  # `path` and `mask_files`, if the files have moved


def plan_tasks(inputs: Sequence[Input], images: Sequence[StoredImage], options: LoadOptions) -> list[Task]:
    """Return a task for each of `inputs`, given the `images` that the dataset already has."""
    if not images:
        return [Task(Step.MEASURE, item) for item in inputs]
    with ThreadPoolExecutor() as threads:
        checksums = threads.map(try_compute_checksum, [item.path for item in inputs])
        contents = list(tqdm(checksums, "recognising", len(inputs), unit="file", disable=None, delay=2))
    matches = match_inputs(inputs, contents, images)
    assigned_names = {image.image for image in matches.values()}
    images_by_name = {image.image: image for image in images}
    unmatched_by_path = {image.path: image for image in images if image.image not in assigned_names}
    tasks = []
    for item, content in zip(inputs, contents, strict=True):
        if item.path in matches:
            tasks.append(plan_stored_input(item, matches[item.path], options))
            continue
        conflicting_image = images_by_name.get(item.name)
        image_at_path = unmatched_by_path.get(format_path(item.path))
        if image_at_path and (options.replace or content is None or image_at_path.is_placeholder):
            conflicting_image = image_at_path
        task = plan_new_input(item, content, conflicting_image, assigned_names, options)
        if task.step is Step.MEASURE:
            assigned_names.add(task.item.name)
        tasks.append(task)
    return tasks


def execute_task(options: LoadOptions, default_method: str, task: Task) -> Record:
    """Run Step.MEASURE in a worker. It is in this module so that workers do not import the database driver."""
    method = options.method or (task.stored.method if task.stored else None) or default_method
    return process_input(task.item, method if options.analyse else None)


def try_compute_checksum(path: Path) -> str | None:
    """Return the checksum of the file at `path`, or None if it cannot be read."""
    try:
        return compute_checksum(path)
    except InputError, OSError:
        return None


def match_inputs(
    inputs: Sequence[Input], contents: Sequence[str | None], images: Sequence[StoredImage]
) -> dict[Path, StoredImage]:
    """Match files to the images with the same checksum, one to one. A second identical file stays unmatched."""
    unmatched_by_content = group_by(images, lambda image: image.content)
    content_by_path = {format_path(item.path): content for item, content in zip(inputs, contents, strict=True)}

    def has_moved(image: StoredImage) -> bool:
        return (content_by_path.get(image.path) or try_compute_checksum(Path(image.path))) != image.content

    criteria: tuple[Callable[[Input, StoredImage], bool], ...] = (  # the most reliable first
        lambda item, image: image.path == format_path(item.path),
        lambda item, image: image.image == item.name,
        lambda item, image: Path(image.path).name == format_path(item.path.name) and has_moved(image),
        lambda item, image: has_moved(image),
    )
    matches: dict[Path, StoredImage] = {}
    for is_match in criteria:
        for item, content in zip(inputs, contents, strict=True):
            candidates = unmatched_by_content.get(content, []) if content and item.path not in matches else []
            if match := next((image for image in candidates if is_match(item, image)), None):
                matches[item.path] = match
                candidates.remove(match)
    return matches


def can_overwrite(stored: StoredImage, path: str | None, content: str | None, options: LoadOptions) -> bool:
    """Return whether the file at `path`, with checksum `content`, may overwrite `stored` and inherit its metadata."""
    if options.replace or (content is not None and content == stored.content):
        return True
    return stored.is_placeholder and (stored.path == path or not Path(stored.path).exists())


def plan_new_input(
    item: Input,
    content: str | None,
    conflicting_image: StoredImage | None,
    assigned_names: Collection[str],
    options: LoadOptions,
) -> Task:
    """Plan for a file that is not in the store. `assigned_names` are the images that other files of the job have."""
    if conflicting_image is None:
        return Task(Step.MEASURE, item)
    if content is not None and content == conflicting_image.content:  # a copy with the same name adds nothing
        return Task(Step.UNCHANGED, item, conflicting_image)
    # An unreadable file is planned too, so that it fails with its own reason.
    is_allowed = content is None or can_overwrite(conflicting_image, format_path(item.path), content, options)
    if is_allowed and conflicting_image.image not in assigned_names:
        renamed_item = replace(item, name=conflicting_image.image, eye=conflicting_image.metadata_eye)
        return Task(Step.MEASURE, renamed_item, conflicting_image)
    return Task(Step.REFUSE, item, conflicting_image)


def plan_stored_input(item: Input, stored: StoredImage, options: LoadOptions) -> Task:
    """Plan for a file that is in the store. Its stored masks still apply, unless masks of the same role are given."""
    # Each maps a role to [path, checksum].
    stored_masks = {} if options.forget_masks else json.loads(stored.mask_files or "{}")
    given_masks = {
        role: [format_path(path.absolute()), try_compute_checksum(path)] for role, path in item.masks.items()
    }
    replaced_roles = given_masks.keys() | (CLASS_ROLES if given_masks.keys() & CLASS_ROLES else set())
    retained_masks = {role: file for role, file in stored_masks.items() if role not in replaced_roles}
    all_masks = retained_masks | given_masks
    checksums = {role: checksum for role, (_, checksum) in all_masks.items()}

    keeps_class_mask = any(checksums.get(role) == stored_masks[role][1] for role in stored_masks.keys() & CLASS_ROLES)
    av_colours = item.av_colours or (stored.av_colours if keeps_class_mask else None)
    item = replace(item, name=stored.image, eye=stored.metadata_eye, av_colours=av_colours)
    new_paths = {"path": format_path(item.path)} if format_path(item.path) != stored.path else {}
    if item.problem or compute_fingerprint(stored.content, checksums, av_colours) != stored.fingerprint:
        return plan_remeasurement(Task(Step.MEASURE, item, stored, new_paths), stored, retained_masks, options)
    if all_masks != stored_masks:
        new_paths["mask_files"] = json.dumps(all_masks, sort_keys=True)
    return Task(Step.UNCHANGED, item, stored, new_paths)


def plan_remeasurement(
    task: Task, stored: StoredImage, retained_masks: dict[str, list[str]], options: LoadOptions
) -> Task:
    """Add `retained_masks` to `task`. If any has changed or is gone, keep the stored graph or fail the task."""
    item = task.item
    available_masks = {
        role: Path(path)
        for role, (path, checksum) in retained_masks.items()
        if try_compute_checksum(Path(path)) == checksum
    }
    masks = available_masks | item.masks
    unavailable = (retained_masks.keys() - available_masks.keys()) | find_lost_masks(stored, masks)
    if unavailable and not options.forget_masks and not item.problem:
        if not item.masks:
            return replace(task, step=Step.KEEP)
        problem = f"it was measured with masks that are unavailable ({', '.join(sorted(unavailable))})"
        item = replace(item, problem=f"{problem}; give those too, or --forget-masks")
    return replace(task, item=replace(item, masks=masks))


def find_lost_masks(stored: StoredImage, roles: Collection[str]) -> set[str]:
    """Return which of vessels, av and disc `stored` has from the user's masks, and masks of `roles` do not supply."""
    stored_masks = set(stored.masks.split(", ")) if stored.masks else set()
    return stored_masks.difference(*(MASKS_BY_ROLE[role] for role in roles))
