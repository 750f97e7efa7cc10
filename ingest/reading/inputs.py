"""Find the photographs under the given paths, name them, and match each with its mask files."""

import hashlib
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from retigraph.core.errors import InputError

SUPPORTED_EXTENSIONS = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".pnm"}
SUPPORTED_EXTENSIONS |= {".webp", ".jp2", ".j2k", ".jpf", ".jpx", ".gif", ".dcm", ".dicom"}
# Files in these image formats are reported as failed. Other unknown files are skipped, unless they are DICOM.
UNSUPPORTED_EXTENSIONS = {".heic", ".avif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".e2e", ".fda", ".fds"}
IMAGE_EXTENSIONS = SUPPORTED_EXTENSIONS | UNSUPPORTED_EXTENSIONS
MAX_FILE_BYTES = 600_000_000


@dataclass(frozen=True)
class Input:
    """A photograph's file, and what is known about it before it is read."""

    name: str
    path: Path
    masks: dict[str, Path] = field(default_factory=dict)  # by role: vessels, av, artery, vein or disc
    problem: str | None = None  # why it cannot be measured
    av_colours: str | None = None
    eye: str | None = None  # "left" or "right", from the user's metadata


def validate_file_size(path: Path) -> None:
    """Raise InputError if the file is empty or larger than MAX_FILE_BYTES."""
    byte_count = path.stat().st_size
    if byte_count == 0:
        raise InputError("the file is empty")
    if byte_count > MAX_FILE_BYTES:
        raise InputError(f"the file is {byte_count // 10**6} MB; the limit is {MAX_FILE_BYTES // 10**6} MB")


def compute_checksum(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file."""
    validate_file_size(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def is_image(path: Path) -> bool:
    if path.name.startswith(".") or path.name.upper() == "DICOMDIR":
        return False
    if path.suffix.lower() in IMAGE_EXTENSIONS:
        return path.is_file() or not path.exists()  # a broken link is reported; reading a pipe would block
    return path.is_file() and os.access(path, os.R_OK) and is_dicom(path)


def walk_images(directory: Path, excluded_directories: Collection[Path] = ()) -> Iterator[Path]:
    """Yield the image files below `directory` in sorted order, following links but entering each directory once."""

    def raise_input_error(error: OSError) -> None:
        raise InputError(f"cannot list {error.filename}: {error.strerror}")

    visited = {path.resolve() for path in excluded_directories} - {directory.resolve()}
    for parent, subdirectories, file_names in os.walk(directory, onerror=raise_input_error, followlinks=True):
        if (real_parent := Path(parent).resolve()) in visited:
            subdirectories.clear()
            continue
        visited.add(real_parent)
        visible = (name for name in subdirectories if not name.startswith(".") and name != "__MACOSX")
        subdirectories[:] = sorted(visible, key=lambda name: (Path(parent, name).is_symlink(), name))
        yield from filter(is_image, (Path(parent, name) for name in sorted(file_names)))


def format_path(path: Path | str) -> str:
    """Return `path` as POSIX text that can be stored and printed. Bytes that are not UTF-8 are escaped."""
    return os.fsencode(Path(path).as_posix()).decode(errors="backslashreplace")


def normalise_name(path: Path | str) -> str:
    """Return `format_path(path)` in Unicode form NFC, so that accented names compare equal across file systems."""
    return unicodedata.normalize("NFC", format_path(path))


def strip_extension(name: str) -> str:
    """Remove an image extension from `name`. Any other suffix stays, as in "v1.2"."""
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in IMAGE_EXTENSIONS else name


def find_photographs(
    paths: Iterable[Path], excluded_directories: Collection[Path], is_ignored: Callable[[Path], bool]
) -> dict[Path, str]:
    """Map each photograph at or below `paths` to its path relative to the directory given."""
    relative_paths: dict[Path, str] = {}
    for root in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100 - a link keeps its own name
        if not root.exists():
            raise InputError(f"{root} does not exist")
        if not root.is_dir():
            relative_paths.setdefault(root, normalise_name(root.name))
            continue
        for path in filterfalse(is_ignored, walk_images(root, excluded_directories)):
            relative_paths.setdefault(path, normalise_name(path.relative_to(root)))
    if not relative_paths:
        raise InputError("no photographs were found; see docs/guides/files.md for the formats")
    return relative_paths


def name_photographs(relative_paths: Mapping[Path, str]) -> dict[Path, str]:
    """Name each photograph by its relative path without extension.

    Photographs whose names would collide keep their extensions and, if necessary, their parent directories.
    """
    names = dict(relative_paths)
    name_counts = Counter(names.values())
    if colliding := [path for path, name in names.items() if name_counts[name] > 1]:
        common_directory = os.path.commonpath(colliding)
        names |= {path: normalise_name(path.relative_to(common_directory)) for path in colliding}
    stem_counts = Counter(strip_extension(name).casefold() for name in names.values())
    return {
        path: name if stem_counts[strip_extension(name).casefold()] > 1 else strip_extension(name)
        for path, name in names.items()
    }


def compute_match_key(name: str, pattern: re.Pattern[str] | None) -> PurePosixPath:
    """Return `name` without its extension. If `pattern` matches the stem, the captured text replaces the stem."""
    path = PurePosixPath(strip_extension(name))
    match = pattern.search(path.name) if pattern else None
    return path.parent / (match[match.lastindex or 0] or "") if match else path


def compile_pattern(pattern: str | None) -> re.Pattern[str] | None:
    """Compile the value of --mask-pattern. Raise InputError if it is not a regular expression."""
    try:
        return re.compile(pattern) if pattern else None
    except re.error as error:
        raise InputError(f"--mask-pattern is not a regular expression: {error}") from None


def match_masks(names: Collection[str], directory: Path, pattern: re.Pattern[str] | None) -> dict[str, list[Path]]:
    """Map each of the photographs' `names` to the image files below `directory` that match it."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory of masks")
    file_names = {path.absolute(): normalise_name(path.relative_to(directory)) for path in walk_images(directory)}
    return match_files(names, file_names, pattern)


def match_files(
    names: Collection[str], file_names: Mapping[Path, str], pattern: re.Pattern[str] | None
) -> dict[str, list[Path]]:
    """Map each of the photographs' `names` to the files that match it. No file matches two photographs.

    A file matches by its relative path, given in `file_names`; failing that by its stem, if only one photograph has
    that stem.
    """
    files_by_key = defaultdict(list)
    files_by_stem = defaultdict(list)
    for path, file_name in file_names.items():
        key = compute_match_key(file_name, pattern)
        files_by_key[key].append(path)
        files_by_stem[key.name].append(path)
    names_by_key = defaultdict(list)
    for name in names:
        names_by_key[compute_match_key(name, pattern)].append(name)
    stem_counts = Counter(key.name for key in names_by_key)
    matches: dict[str, list[Path]] = {name: [] for name in names}
    for key, candidates in names_by_key.items():
        for path in files_by_key[key] or (files_by_stem[key.name] if stem_counts[key.name] == 1 else []):
            matching = candidates if len(candidates) == 1 else find_contained_names(file_names[path], candidates)
            if len(matching) == 1:
                matches[matching[0]].append(path)
    return matches


def find_contained_names(mask_name: str, names: Iterable[str]) -> list[str]:
    """Return the longest of `names` whose stems are whole words of `mask_name`, as "12_left" in "12_left_manual"."""
    stems = {name: compute_match_key(name, None).name for name in names}
    mask_stem = compute_match_key(mask_name, None).name
    contained = [name for name in stems if re.search(rf"(?<![^\W_]){re.escape(stems[name])}(?![^\W_])", mask_stem)]
    max_length = max((len(stems[name]) for name in contained), default=0)
    return [name for name in contained if len(stems[name]) == max_length]


def build_input(name: str, path: Path, matches: Mapping[str, list[Path]], directories: Mapping[str, Path]) -> Input:
    """Build a photograph's Input from the mask files that match it, by role. Each role needs exactly one file."""
    problems = []
    for role, files in matches.items():
        if not files:
            problems.append(f"no {role} mask matches it alone in {format_path(directories[role])}; see --mask-pattern")
        elif len(files) > 1:
            problems.append(f"{len(files)} {role} masks match: {', '.join(format_path(file.name) for file in files)}")
    masks = {role: files[0] for role, files in matches.items() if files}
    return Input(name, path, masks, "; ".join(problems) or None)


def find_inputs(
    paths: Iterable[Path],
    mask_directories: Mapping[str, Path],
    pattern: str | None = None,
    is_ignored: Callable[[Path], bool] = lambda path: False,
) -> list[Input]:
    """Return every photograph at or below `paths` with its masks, sorted by name.

    Parameters
    ----------
    mask_directories : by role (vessels, av, artery, vein or disc). They are not searched for photographs.
    pattern : the value of --mask-pattern.
    is_ignored : selects files that are skipped when a directory is searched.
    """
    roles = mask_directories.keys()
    if ("artery" in roles) != ("vein" in roles) or {"av", "artery"} <= roles:
        raise InputError("give either --av, or both --artery and --vein")
    compiled_pattern = compile_pattern(pattern)
    names = name_photographs(find_photographs(paths, mask_directories.values(), is_ignored))
    matches = {role: match_masks(names.values(), mask_directories[role], compiled_pattern) for role in roles}
    return [
        build_input(name, path, {role: matches[role][name] for role in roles}, mask_directories)
        for path, name in sorted(names.items(), key=lambda item: item[1])
    ]
