"""Run the code blocks of the first tutorial. The tests of `link` run the second."""

import re
import shlex
from pathlib import Path

import pytest

from tests.quick import use_fast_pipeline, write_photograph  # noqa: F401

TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorial"


@pytest.fixture(autouse=True)
def enter_working_directory(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RETIGRAPH_DB", str(db))


def read_blocks(page):
    """Return the (language, code) of each fenced block of `page`."""
    return re.findall(r"```(\w+)\n(.*?)```", (TUTORIALS / page).read_text(encoding="utf-8"), re.DOTALL)


def run_blocks(cli, blocks):
    """Run the shell and Python blocks. Return each command's output by command line, and the Python variables."""
    outputs = {}
    variables = {}
    for language, code in blocks:
        if language == "python":
            exec(code, variables)
        for line in code.splitlines() if language == "sh" else ():
            result = cli(*shlex.split(line, comments=True)[1:])
            assert result.exit_code == 0, result.stderr
            outputs[line] = result.stdout
    return outputs, variables


def test_first_study_ends_with_an_association(cli):
    blocks = read_blocks("first-study.md")
    rows = dict(blocks)["csv"].splitlines()
    for index in range(10):
        diagnosis = "healthy" if index % 3 else "glaucoma"
        rows.append(f"{index}.jpg,P{index},left,{40 + index * 7 % 30},{'fm'[index % 2]},{diagnosis}")
    for index, row in enumerate(rows[1:]):
        write_photograph(Path("photos", row.split(",")[0]).with_suffix(".png"), index)
    Path("people.csv").write_text("\n".join(rows).replace(".jpg", ".png"))

    outputs, variables = run_blocks(cli, blocks)

    command, output = outputs.popitem()
    assert command.startswith("retigraph associate")
    assert output.split()[:3] == ["measure", "term", "estimate"]
    assert variables["table"]["measure"].tolist() == ["crae_um", "crve_um"]
    assert "Table 1" in Path("study.html").read_text(encoding="utf-8")
