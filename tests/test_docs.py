import re
import tomllib
from pathlib import Path

import pytest

from retigraph import queries
from retigraph.cli import cli
from tools import document_api, document_catalogue

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]}
MANUAL = "".join(PAGES.values())


def list_anchors(page_text):
    headings = re.findall(r"(?m)^#+ (.+)$", page_text)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("generator", [document_api, document_catalogue])
def test_generated_page_is_current(generator):
    assert PAGES[generator.PAGE] == generator.render_page()


@pytest.mark.parametrize("name", cli.commands)
def test_command_and_its_options_are_documented(name):
    flags = [flag for option in cli.commands[name].params for flag in option.opts if flag.startswith("--")]
    assert f"retigraph {name}" in MANUAL
    assert [flag for flag in flags if flag not in MANUAL] == []


def test_every_library_query_is_documented():
    assert [name for name in queries.load_library() if f"`{name}`" not in MANUAL] == []


def test_relative_links_and_anchors_resolve():
    broken_links = []
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (path.parent / file).resolve() if file else path
            if not target.exists() or (anchor and anchor not in list_anchors(target.read_text(encoding="utf-8"))):
                broken_links.append(f"{path.name}: {file}#{anchor}")
    assert broken_links == []


def test_readme_links_to_every_page():
    pages = [path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md")]
    assert [page for page in pages if f"({page}" not in PAGES[ROOT / "README.md"]] == []


def test_pyproject_lists_every_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    packages = {
        ".".join([package, *path.parent.relative_to(ROOT / directory).parts])
        for package, directory in settings["package-dir"].items()
        for path in (ROOT / directory).rglob("__init__.py")
    }
    assert sorted(settings["packages"]) == sorted(packages)
