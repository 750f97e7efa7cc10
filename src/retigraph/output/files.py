"""The files that an export holds for each image, and their names."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from retigraph.core.errors import InputError
from retigraph.record import Record

MAX_PATH_COMPONENT_BYTES = 255  # the limit of every common file system
UNPORTABLE_CHARACTERS = r'[\x00-\x1f<>:"/\\|?*%]|^[. ]|[. ]$'
TRAVERSAL_CHARACTERS = r"\\|^\.(?=\.?$)|(?<=^.):"  # a backslash, "." or "..", or a drive letter's colon


def escape_path_component(text: str, unsafe_pattern: str = UNPORTABLE_CHARACTERS) -> str:
    """Percent-encode the matches of `unsafe_pattern` in `text`, so that it cannot name another directory."""
    return re.sub(unsafe_pattern, lambda match: f"%{ord(match[0]):02X}", text) or "%"


def build_file_name(image: str, suffix: str) -> str:
    """Return a relative path for `image`. The name came from a file, so it changes only if it is unsafe or too long."""
    *directories, stem = (escape_path_component(part, TRAVERSAL_CHARACTERS) for part in image.split("/"))
    return "/".join([*(truncate_name(directory, "") for directory in directories), truncate_name(stem, suffix)])


def truncate_name(stem: str, suffix: str) -> str:
    """Return `stem + suffix` within MAX_PATH_COMPONENT_BYTES. A checksum keeps truncated names distinct."""
    if len((stem + suffix).encode()) <= MAX_PATH_COMPONENT_BYTES:
        return stem + suffix
    ending = f"~{hashlib.sha256(stem.encode()).hexdigest()[:8]}{suffix}"
    return stem.encode()[: MAX_PATH_COMPONENT_BYTES - len(ending)].decode(errors="ignore") + ending


def matches_pattern(image: str, pattern: str) -> bool:
    return image == pattern or fnmatchcase(image, pattern)


@dataclass(frozen=True)
class ImageFiles:
    """Which files to write for each image."""

    masks: bool = False
    overlays: bool = False
    graphml: bool = False
    overlays_of: tuple[str, ...] = ()  # write overlays of only these images: names, or patterns with * and ?

    def validate_patterns(self, images: Collection[str]) -> None:
        """Raise InputError if a pattern in `overlays_of` matches none of `images`."""
        for pattern in self.overlays_of:
            if not any(matches_pattern(image, pattern) for image in images):
                raise InputError(f"--overlays-of {pattern!r} matches no image")

    def has_overlay(self, image: str) -> bool:
        if self.overlays_of:
            return any(matches_pattern(image, pattern) for pattern in self.overlays_of)
        return self.overlays

    def has_any_file(self, image: str) -> bool:
        return self.masks or self.graphml or self.has_overlay(image)

    def render(self, result: Record) -> dict[str, bytes]:
        """Return the content of each of the files of `result`, by the suffix of its name."""
        if result.graph is None or not self.has_any_file(result.identity.image):
            return {}
        from retigraph.output import pictures

        images = pictures.render_masks(result) if self.masks else {}
        if self.has_overlay(result.identity.image):
            images["overlay"] = pictures.render_overlay(result)
        files = {f"_{name}.png": pictures.encode_image(pixels, ".png") for name, pixels in images.items()}
        if self.graphml:
            from retigraph.output.networkx_graphs import encode_graphml

            files[".graphml"] = encode_graphml(result)
        return files
