import pytest

from benchmarks import corrections
from tests.quick import write_av_mask, write_photograph


def test_every_correction_of_a_phantom_transfers_to_every_variant(tmp_path, monkeypatch):
    directory = tmp_path / "DRIVE"
    photograph_path = write_photograph(directory / "images" / "01.png", 0)
    mask_path = write_av_mask(directory / "av" / "01.png", 0)
    (directory / "split.csv").write_text("id,split\n01,test\n")
    rgb = corrections.read_photograph(photograph_path).rgb
    graph = corrections.build_graph(rgb, corrections.read_masks({"av": mask_path}, rgb.shape))
    monkeypatch.setattr(corrections, "build_graph", lambda *_: graph)
    ((_, (_heading, *rows)),) = corrections.build_tables(tmp_path)
    assert len(rows) == 4
    for _title, labels, _regroups, widths, inside, outside in rows:
        assert labels == "3 of 3"
        assert len(set(widths.split(" of "))) == 1
        assert [float(text.removesuffix("%")) for text in (inside, outside)] == pytest.approx([100, 0], abs=1)
