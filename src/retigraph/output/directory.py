"""An output directory, in which retigraph replaces and deletes only the files that it wrote."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO, Self, TypedDict

from filelock import FileLock, Timeout

from retigraph.core.errors import InputError

MANIFEST_FILE_NAME = ".retigraph-files"
LOCK_FILE_NAME = ".retigraph-lock"


class ManifestEntry(TypedDict):
    """One line of the manifest. The keys are part of its format."""

    file: str  # relative to the directory
    sha256: str
    holds: list[str]  # anonymous ids of the images and subjects whose data the file contains


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(directory: Path) -> dict[str, list[ManifestEntry]]:
    """Return the entries by file name. A killed job may have left two entries for one file, or a partial line."""
    entries = defaultdict(list)
    path = directory / MANIFEST_FILE_NAME
    if path.is_file():
        for line in path.read_text(encoding="ascii", errors="replace").splitlines():
            try:
                entry = json.loads(line)
            except ValueError:
                continue
            entries[entry["file"]].append(entry)
    return dict(entries)


def is_unmodified(path: Path, entries: Collection[ManifestEntry]) -> bool:
    """Return whether the file at `path` has the checksum of one of `entries`."""
    return bool(entries) and path.is_file() and compute_sha256(path) in {entry["sha256"] for entry in entries}


def build_output_predicate() -> Callable[[Path], bool]:
    """Return a function that tests whether retigraph wrote a file. It reads each directory's manifest once."""
    get_manifest = cache(read_manifest)

    def is_output(path: Path) -> bool:
        return any(
            is_unmodified(path, get_manifest(directory).get(path.relative_to(directory).as_posix(), ()))
            for directory in filter(get_manifest, path.parents)
        )

    return is_output


class OutputDirectory:
    """A directory that one job at a time writes to. Its manifest lists each written file with its checksum."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = FileLock(path / LOCK_FILE_NAME, timeout=0)
        self.entries: dict[str, list[ManifestEntry]] = {}
        self.written_names: set[str] = set()  # by this job

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self.lock.acquire()
        except Timeout:
            raise InputError(f"another job is writing to {self.path}; wait, or choose another directory") from None
        self.entries = read_manifest(self.path)
        return self

    def __exit__(self, *_: object) -> None:
        temporary_path = self.path / f"{MANIFEST_FILE_NAME}.part"
        lines = (json.dumps(entry) + "\n" for entries in self.entries.values() for entry in entries)
        try:
            temporary_path.write_text("".join(lines))
            temporary_path.replace(self.path / MANIFEST_FILE_NAME)
        finally:
            self.lock.release()

    def check_replaceable(self, name: str) -> None:
        """Raise InputError if the file `name` exists and is not an unmodified output of retigraph's."""
        path = self.path / name
        if os.path.lexists(path) and not is_unmodified(path, self.entries.get(name, ())):
            is_listed = name in self.entries
            reason = "has changed since retigraph wrote it" if is_listed else "is not one of retigraph's outputs"
            raise InputError(f"{path} {reason}, so it is not replaced; move it, or choose another directory")

    @contextmanager
    def create_file(self, name: str, source_ids: Collection[str] = ()) -> Iterator[BinaryIO]:
        """Open a temporary file that is renamed to `name` once it is complete.

        `source_ids` identify the images and subjects whose data it contains, so that it can be deleted with them.
        """
        self.check_replaceable(name)
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_name(f".retigraph-{hashlib.sha256(name.encode()).hexdigest()[:16]}.part")
        try:
            with temporary_path.open("wb") as file:
                yield file
            self.check_replaceable(name)  # again, because writing a table may take hours
            entry = ManifestEntry(file=name, sha256=compute_sha256(temporary_path), holds=list(source_ids))
            # The entry is appended before the rename, so that a killed job cannot leave the file unlisted.
            with (self.path / MANIFEST_FILE_NAME).open("a") as manifest:
                manifest.write(f"\n{json.dumps(entry)}")
            self.entries.setdefault(name, []).append(entry)
            temporary_path.replace(path)
            self.entries[name] = [entry]
            self.written_names.add(name)
        finally:
            temporary_path.unlink(missing_ok=True)

    def list_earlier_files(self) -> dict[str, set[str]]:
        """Return the source ids of each file that an earlier job wrote, by file name."""
        names = self.entries.keys() - self.written_names
        return {name: {source_id for entry in self.entries[name] for source_id in entry["holds"]} for name in names}

    def delete_file(self, name: str) -> bool:
        """Delete the output `name`. Return False, and keep it, if the user has modified it."""
        path = self.path / name
        is_inside = path.resolve().is_relative_to(self.path.resolve())
        if os.path.lexists(path) and not (is_inside and is_unmodified(path, self.entries[name])):
            return False
        path.unlink(missing_ok=True)
        del self.entries[name]
        return True
