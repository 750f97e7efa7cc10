"""Finding and naming photographs, and matching them with masks."""

import os

import pytest

from retigraph import InputError
from retigraph.ingest.reading.inputs import find_inputs
from retigraph.output.files import build_file_name, escape_path_component


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(b"x")


def find_names(*paths):
    return [item.name for item in find_inputs(paths, {})]


def test_names_are_relative_normalised_and_unique(tmp_path):
    create_files(tmp_path, "a.jpg", "a.png", "v1.2 visit.JPG", "x/b.tif", "y/b.tif", 'it\'s "e\u0301".jpeg', "z.HEIC")
    create_files(tmp_path, "Thumbs.db", ".DS_Store", "._a.jpg", "notes.txt", "__MACOSX/c.jpg", ".cache/c.jpg")
    assert find_names(tmp_path) == ["a.jpg", "a.png", 'it\'s "\u00e9"', "v1.2 visit", "x/b", "y/b", "z"]


def test_colliding_names_from_several_paths_keep_their_directories(tmp_path):
    create_files(tmp_path, "x/a.jpg", "x/b.jpg", "y/a.jpg")
    assert find_names(tmp_path / "x", tmp_path / "y", tmp_path / "x" / "b.jpg") == ["b", "x/a", "y/a"]


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_symlink_loop_terminates_and_broken_link_is_listed(tmp_path):
    create_files(tmp_path, "x/a.jpg")
    (tmp_path / "x" / "parent").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(tmp_path / "x")
    (tmp_path / "broken.jpg").symlink_to(tmp_path / "missing")
    assert find_names(tmp_path) == ["broken", "x/a"]


def test_empty_directory_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no photographs"):
        find_names(tmp_path)


def test_masks_match_by_path_then_stem_and_are_not_inputs(tmp_path):
    create_files(tmp_path, "x/a.jpg", "y/a.jpg", "x/b.jpg", "c.jpg", "d.jpg")
    create_files(tmp_path / "masks", "x/a.png", "b.gif", "d.png", "d.gif")
    inputs = {item.name: item for item in find_inputs([tmp_path], {"vessels": tmp_path / "masks"})}
    assert inputs["x/a"].masks == {"vessels": tmp_path / "masks/x/a.png"}
    assert inputs["x/b"].masks == {"vessels": tmp_path / "masks/b.gif"}
    assert "no vessels mask" in inputs["y/a"].problem
    assert "no vessels mask" in inputs["c"].problem
    assert "2 vessels masks match" in inputs["d"].problem
    assert len(inputs) == 5


def test_pattern_matches_different_names(tmp_path):
    create_files(tmp_path, "in/21_training.tif", "in/2_training.tif", "masks/21_manual1.gif", "masks/2_manual1.gif")
    inputs = find_inputs([tmp_path / "in"], {"vessels": tmp_path / "masks"}, r"^(\d+)_")
    assert [item.masks["vessels"].name for item in inputs] == ["21_manual1.gif", "2_manual1.gif"]


def test_mask_never_matches_two_photographs(tmp_path):
    create_files(tmp_path / "in", "12_left.png", "12_right.png", "13_left.png", "13_right.png", "14.png", "14_b.png")
    create_files(tmp_path / "masks", "12_left_manual.png", "13_manual.png", "14_manual.png", "14_b_manual.png")
    inputs = find_inputs([tmp_path / "in"], {"vessels": tmp_path / "masks"}, r"^(\d+)")
    matched = {item.name: item.masks["vessels"].stem for item in inputs if not item.problem}
    assert matched == {"12_left": "12_left_manual", "14": "14_manual", "14_b": "14_b_manual"}


@pytest.mark.parametrize("name", ["..", "../../x", "/etc/x", "..\\x", "C:x", ".", "a/../../b"])
def test_name_cannot_escape_output_directory(tmp_path, name):
    assert (tmp_path / escape_path_component(name)).resolve().parent == tmp_path.resolve()
    assert (tmp_path / build_file_name(name, "_av.png")).resolve().is_relative_to(tmp_path.resolve())
