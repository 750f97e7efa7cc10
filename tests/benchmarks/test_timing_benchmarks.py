"""The benchmarks of speed and scale run on a few images. Their timings are not checked."""

import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from benchmarks import peers, scale, speed
from benchmarks.timing import CommandTime, time_command
from retigraph.cli import cli


@pytest.fixture(scope="module")
def tiny_data(photograph, tmp_path_factory):
    """A dataset named HRF with two test photographs."""
    data = tmp_path_factory.mktemp("data")
    (data / "HRF" / "images").mkdir(parents=True)
    for name, size_px in (("01_h", 700), ("02_h", 720)):
        Image.fromarray(photograph).resize((size_px, size_px)).save(data / "HRF" / "images" / f"{name}.jpg", quality=95)
    (data / "HRF" / "split.csv").write_text("id,split\n01_h,test\n02_h,test\n")
    return data


def run_command_in_process(*arguments):
    cli.main(list(map(str, arguments)), standalone_mode=False)
    return CommandTime(1.0, 1.0)


def test_time_command_includes_the_child_process():
    assert time_command("--version").cpu_seconds > 0


def test_speed_tables(tiny_data, monkeypatch):
    monkeypatch.setattr(speed, "DATASETS", ("HRF",))
    monkeypatch.setattr(speed, "PHOTOGRAPH_SIZES_PX", (600,))
    tables = speed.build_tables(tiny_data)
    for name, rows in tables:
        if name == "stages":
            assert [row[0] for row in rows][1:] == ["HRF, 720 x 720"]
        elif name == "sizes" and sys.platform == "linux":  # it reads /proc
            assert [row[:2] for row in rows][1:] == [["600", "measured"]]


@pytest.mark.filterwarnings("ignore:.*invalid value:RuntimeWarning")  # the mock peer's values are constant
def test_peer_table_pairs_our_values_with_the_peers(tiny_data, monkeypatch):
    def run_mock_peer(python, peer, directory, names):
        inputs = [peers.build_peer_inputs(directory, name, peer) for name in names]
        assert {case["arteries"].shape for case in inputs} == {(peers.VASCX_SIZE_PX,) * 2}
        columns = {name for expression in peers.VASCX_EXPRESSIONS.values() for name in expression.split(" / ")}
        return pd.DataFrame(2.0, index=range(len(names)), columns=sorted(columns))

    monkeypatch.setattr(peers, "run_peer", run_mock_peer)
    ((_, rows),) = peers.build_tables(tiny_data, Path("python"))
    name, _, our_mean, peer_mean, _ = rows[1]
    assert (name, peer_mean) == ("`avr`", 1.0)
    assert 0.6 < our_mean < 0.85


def test_scale_benchmark_fills_a_store_and_times_it(tiny_data, db, store, tmp_path, monkeypatch):
    settings = {
        "SOURCE_IMAGE_COUNTS": {"HRF": 2},
        "COMPLETE_IMAGE_COUNTS": (4,),
        "TOTAL_IMAGE_COUNT": 8,
        "TIMED_IMAGE_COUNT": 2,
        "REPEATED_EYE_COUNT": 1,
        "GRADING_REPEAT_COUNT": 1,
        "time_command": run_command_in_process,
    }
    for name, value in settings.items():
        monkeypatch.setattr(scale, name, value)
    if not isinstance(db, Path):
        pytest.skip("needs a private server, whose process it times")
    monkeypatch.setattr(scale.server, "stop", lambda db: None)  # other tests share this server
    results = scale.measure_source_images(tiny_data)
    try:
        assert [row[0] for row in scale.time_growth(results, db)][1:] == ["4"]
        scale.add_partial_images(results, db)
        assert len(store.names(scale.DATASET)) == 8
        run_command_in_process(
            "metadata", scale.write_metadata(tmp_path / "people.csv"), "--dataset", "cohort", "--db", db
        )
        assert len(store.participants(scale.DATASET)) == 6
        assert scale.time_query(store, db, "avr_by_dataset")[0] == "`avr_by_dataset`"
        assert len(list(scale.time_grading(db))) == 4
    finally:
        run_command_in_process("remove", "--dataset", scale.DATASET, "--yes", "--db", db)
