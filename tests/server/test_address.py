"""What --db accepts, and what is rejected before any server starts."""

import subprocess
import sys
from pathlib import Path

import pytest

from retigraph import server
from retigraph.core.errors import StoreError
from retigraph.server import java, store_directory
from retigraph.server.address import parse_location


@pytest.fixture(autouse=True)
def _isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["RETIGRAPH_DB", "NEO4J_USERNAME", "NEO4J_PASSWORD", "NEO4J_DATABASE"]:
        monkeypatch.delenv(name, raising=False)


def test_option_overrides_environment_which_overrides_default(tmp_path, monkeypatch):
    assert parse_location(None) == tmp_path / "retigraph-db"
    monkeypatch.setenv("RETIGRAPH_DB", "study")
    assert parse_location(None) == tmp_path / "study"
    assert parse_location("other") == tmp_path / "other"


def test_uri_takes_credentials_from_environment(monkeypatch):
    uri = "neo4j+s://db.invalid:7687"
    assert parse_location(uri) == server.Address(uri, None, None)
    monkeypatch.setenv("NEO4J_PASSWORD", "s3cret")
    assert parse_location(uri).auth == ("neo4j", "s3cret")
    monkeypatch.setenv("NEO4J_USERNAME", "ana")
    assert parse_location(uri).auth == ("ana", "s3cret")
    monkeypatch.delenv("NEO4J_PASSWORD")
    with pytest.raises(StoreError, match="NEO4J_PASSWORD"):
        parse_location(uri)


@pytest.mark.parametrize(
    ("suffix", "expected_suffix", "expected_database"),
    [
        ("", "", "default"),
        ("/", "", "default"),
        ("/eyes", "", "eyes"),
        ("?policy=eu&database=eyes", "?policy=eu", "eyes"),
    ],
)
def test_database_name_comes_from_uri_or_else_environment(monkeypatch, suffix, expected_suffix, expected_database):
    monkeypatch.setenv("NEO4J_DATABASE", "default")
    expected = server.Address(f"neo4j://db.invalid{expected_suffix}", None, None, expected_database)
    assert parse_location(f"neo4j://db.invalid{suffix}") == expected


def test_state_write_is_retried_after_permission_error(tmp_path, monkeypatch):
    replace_file = Path.replace
    errors = [PermissionError(), PermissionError()]

    def fail_then_replace(path, target):
        if errors:
            raise errors.pop()
        return replace_file(path, target)

    monkeypatch.setattr(Path, "replace", fail_then_replace)
    state = store_directory.write_state(tmp_path, store_directory.ServerState("home", 1))
    assert store_directory.read_state(tmp_path) == state


def test_path_outside_code_page_is_passed_by_short_name(monkeypatch):
    monkeypatch.setattr(java, "ANSI_CODE_PAGE", "cp1252")
    monkeypatch.setattr(java, "_get_short_name", lambda path: str(path).replace("研究", "5A1C~1"))
    assert java.format_path(Path("étude")) == "étude"
    assert java.format_path(Path("研究")) == "5A1C~1"
    with pytest.raises(StoreError, match="code page"):
        java.validate_path(Path("данные"))


@pytest.mark.parametrize(
    "uri",
    [
        "bolt://ana:s3cret@db.invalid",
        "bolt://ana:s3cret/#@db.invalid",
        "bolt://db.invalid?password=s3cret",
        "bolt://ana:s3cret",
        "https://db.invalid/s3cret",
        "bolt://[s3cret",
        "bolt://",
        "bolt://db.invalid/one?db=s3cret",
    ],
)
def test_invalid_uri_is_rejected_and_not_echoed(uri):
    with pytest.raises(StoreError) as error:
        server.locate(uri, create=True)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    "action",
    [server.start, server.stop, server.purge, lambda db: server.backup(db, "a"), lambda db: server.restore("a", db)],
)
def test_external_server_is_not_managed(action):
    with pytest.raises(StoreError, match="store in a directory"):
        action("bolt://db.invalid")


@pytest.mark.parametrize(
    "action",
    [server.get_status, server.stop, lambda db: server.locate(db, create=False), lambda db: server.backup(db, "a")],
)
def test_read_command_creates_no_store(action, tmp_path):
    with pytest.raises(StoreError, match="no store"):
        action(None)
    assert list(tmp_path.iterdir()) == []


def test_non_empty_directory_does_not_become_store(tmp_path):
    photograph = tmp_path / "eye.jpg"
    photograph.touch()
    with pytest.raises(StoreError, match="not empty"):
        server.locate(tmp_path, create=True)
    with pytest.raises(StoreError, match="eye.jpg"):
        server.locate(photograph, create=True)
    assert list(tmp_path.iterdir()) == [photograph]


def test_missing_backup_file_is_named(tmp_path):
    with pytest.raises(StoreError, match="absent.dump"):
        server.restore("absent.dump", None)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["RETIGRAPH_DB_HEAP", "RETIGRAPH_DB_PAGE_CACHE"])
def test_invalid_size_variable_is_named(name, tmp_path, monkeypatch):
    monkeypatch.setenv(name, "plenty")
    with pytest.raises(StoreError, match=name):
        server.locate(None, create=True)
    assert list(tmp_path.iterdir()) == []


def test_import_loads_no_slow_library():
    script = "import sys, retigraph.server; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"cjdk", "jgo", "neo4j", "numpy", "pooch", "requests", "tqdm"} & set(modules)
