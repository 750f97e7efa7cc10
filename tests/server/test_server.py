"""The private server, on real Neo4j processes. A start is slow, so the tests share one store and run in order."""

import io
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace

import neo4j
import psutil
import pyarrow
import pytest

from retigraph import server
from retigraph.core.errors import QueryError, StoreError
from retigraph.server import clean_copy, lifecycle, processes, store_directory
from retigraph.store.database import Database
from tests.server.helpers import (
    create_driver,
    get_server_process,
    get_watchdog_process,
    read_column,
    requires_posix,
    run_db_command,
    stop_all_servers,
    wait_for_exit,
    wait_until,
)

DELETED_VALUES = {
    "id": "P-0042, an ID too long for Neo4j to pack into fewer bits per character",
    "note": "Asked for her record to be erased; lives at Bahnhofstrasse 7.",
}
USER_STATEMENTS = [
    "CREATE USER grader SET PASSWORD 'a-second-password' CHANGE NOT REQUIRED",
    "CREATE CONSTRAINT one_each FOR (n:Person) REQUIRE n.id IS UNIQUE",
    "CREATE FULLTEXT INDEX said FOR (n:Person) ON EACH [n.note] OPTIONS {indexConfig: {`fulltext.analyzer`: 'german'}}",
    "CREATE INDEX weights FOR ()-[r:`KNOWS WELL`]-() ON r.weight",
    "CALL db.createProperty('never_set')",
    """CREATE (a:Person:`Odd ``label`` é` {id: 'P-0043/staying', note: 'Stays in the study, and is to be seen again.',
        big: 9007199254740993, real: 2.0, all: [true], none: [], day: date('2024-02-29'), wait: duration('P1M2DT0.5S'),
        at: datetime('2024-10-27T02:30:00.123456789+01:00[Europe/Zurich]'), place: point({latitude: 1, longitude: 2})}),
    (b {bytes: $bytes}), (a)-[:`KNOWS WELL` {weight: 0.5}]->(b), (a)-[:`KNOWS WELL`]->(b), (b)-[:IS]->(b)""",
]
CONTENT_QUERIES = [
    "MATCH (n) RETURN [COLLECT { UNWIND labels(n) AS label RETURN label ORDER BY label }, properties(n)]",
    "MATCH (a)-[r]->(b) RETURN [properties(a), type(r), properties(r), properties(b)]",
    "SHOW INDEXES YIELD createStatement, state RETURN [createStatement, state]",
    "SHOW CONSTRAINTS YIELD createStatement",
    "CALL db.propertyKeys()",
    "CALL db.index.fulltext.queryNodes('said', 'study') YIELD node RETURN node.id",
]


def read_notes(db):
    return read_column(server.locate(db, create=False), "MATCH (n:Note) RETURN n.text ORDER BY n.text")


def read_contents(directory):
    address = server.locate(directory, create=False)
    rows = [row for cypher in CONTENT_QUERIES for row in read_column(address, cypher)]
    return sorted(json.dumps(row, sort_keys=True, default=repr) for row in rows)


def create_and_delete_person(directory):
    address = server.locate(directory, create=False)
    create = "MATCH (b:Person) CREATE (:Person {id: $id, note: $note})-[:SAID {note: $note}]->(b)"
    read_column(address, create, **DELETED_VALUES)
    read_column(address, "MATCH (n:Person {id: $id}) DETACH DELETE n", **DELETED_VALUES)


def find_deleted_values(*contents):
    return [name for name, value in DELETED_VALUES.items() if any(value.encode() in content for content in contents)]


def read_all_files(directory):
    return [path.read_bytes() for path in directory.rglob("*") if path.is_file()]


def decompress_dump(backup_file):
    """A dump is four bytes that name its compression, followed by a compressed archive."""
    return pyarrow.CompressedInputStream(io.BytesIO(backup_file.read_bytes()[4:]), "zstd").read()


def kill_during_admin_tool(*arguments, tool_command):
    """Run `retigraph db` with `arguments`, and kill it once it has started the admin tool's `tool_command`."""

    def find_admin_tool():
        assert command.poll() is None
        with suppress(psutil.Error):
            return next((child for child in command.children() if tool_command in child.cmdline()), None)

    with psutil.Popen([sys.executable, "-m", "retigraph", "db", *map(str, arguments)]) as command:
        admin_tool = wait_until(find_admin_tool)
        admin_tool.suspend()  # so that it is still there as an orphan for the next command
        command.kill()
    return admin_tool


@pytest.fixture(autouse=True)
def _stop_servers(tmp_path):
    yield
    stop_all_servers(tmp_path)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A store created by two processes at once, with piped output, under an ASCII locale."""
    root = tmp_path_factory.mktemp("server")
    directory = root / "étude 1"
    script = "import sys; from retigraph import server; print(server.locate(sys.argv[1], create=True).uri)"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | {"LC_ALL": "C"}}
    try:
        commands = [subprocess.Popen([sys.executable, "-c", script, str(directory)], **options) for _ in range(2)]
        uris, logs = zip(*(command.communicate() for command in commands), strict=True)
        assert [command.returncode for command in commands] == [0, 0], logs
        assert uris[0] == uris[1]
        assert b"".join(logs).count(b"Starting Neo4j") == 1
        read_column(server.locate(directory, create=False), "CREATE (:Note {text: 'first'})")
        yield directory
    finally:
        stop_all_servers(root)


@pytest.fixture(scope="module")
def user_data(directory):
    for statement in USER_STATEMENTS:
        read_column(server.locate(directory, create=False), statement, bytes=b"\0\xff")


def test_running_server_is_reused_without_output(directory, capsys):
    status = server.get_status(directory)
    address = server.locate(directory, create=False)
    assert address.uri == status.uri
    assert address.directory == directory
    assert server.get_status(directory) == status
    assert capsys.readouterr() == ("", "")


def test_server_starts_without_warnings(directory):
    console_log = (directory / "logs" / "console.log").read_text()
    assert "WARN" not in console_log
    assert "ERROR" not in console_log


def test_only_socket_bound_is_one_loopback_tcp_port(directory):
    (listener,) = [each for each in get_server_process(directory).net_connections("inet") if not each.raddr]
    assert listener.status == psutil.CONN_LISTEN
    assert listener.laddr.ip.removeprefix("::ffff:") == "127.0.0.1"


def test_password_is_required_and_never_printed(directory):
    address = server.locate(directory, create=False)
    with pytest.raises(neo4j.exceptions.AuthError):
        read_column(replace(address, auth=("neo4j", "neo4j")), "RETURN 1")
    status_output = run_db_command("status", "--db", directory).stdout
    assert address.uri in status_output
    assert str(directory / "password") in status_output
    logs = [log.read_text(errors="replace") for log in (directory / "logs").iterdir()]
    arguments = get_server_process(directory).cmdline() + get_watchdog_process(directory).cmdline()
    for text in [status_output, repr(address), *arguments, *logs]:
        assert address.auth[1] not in text


@requires_posix
def test_only_owner_can_read_store(directory):
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    assert stat.S_IMODE((directory / "password").stat().st_mode) == 0o600


def test_telemetry_and_fleet_settings_are_off(directory):
    query = """SHOW SETTINGS YIELD name, value WHERE name =~ '.*(usage_report|telemetry|fleet.*enabled).*'
        RETURN [name, value]"""
    settings = dict(read_column(server.locate(directory, create=False), query))
    assert {"server.fleet_discovery.enabled", "dbms.fleet_manager.enabled"} <= settings.keys()
    assert set(settings.values()) == {"false"}


def test_cypher_5_is_default_and_cypher_25_is_available(directory):
    address = server.locate(directory, create=False)
    removed_in_cypher_25 = "EXPLAIN CREATE (a {x: 1}), (b {x: a.x})"
    assert read_column(address, removed_in_cypher_25) == []
    with pytest.raises(neo4j.exceptions.CypherSyntaxError):
        read_column(address, f"CYPHER 25 {removed_in_cypher_25}")
    assert read_column(address, "CYPHER 25 LET x = 1 RETURN x") == [1]


def test_load_csv_reads_no_file_or_url(directory, tmp_path):
    address = server.locate(directory, create=False)
    table = tmp_path / "table.csv"
    table.write_text("a,b\n")
    with pytest.raises(neo4j.exceptions.Neo4jError, match="allow_csv_import_from_file_urls"):
        read_column(address, f"LOAD CSV FROM '{table.as_uri()}' AS row RETURN row")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/table.csv"
        with pytest.raises(neo4j.exceptions.Neo4jError, match="blocked"):
            read_column(address, f"LOAD CSV FROM '{url}' AS row RETURN row")


def test_uri_connects_with_credentials_from_environment(directory, monkeypatch):
    address = server.locate(directory, create=False)
    monkeypatch.setenv("NEO4J_USERNAME", "neo4j")
    monkeypatch.setenv("NEO4J_PASSWORD", "wrong-password")
    with pytest.raises(StoreError, match="Unauthorized") as error:
        server.get_status(address.uri)
    assert "wrong-password" not in str(error.value)
    monkeypatch.setenv("NEO4J_PASSWORD", address.auth[1])
    assert read_notes(address.uri) == ["first"]
    assert "running" in run_db_command("status", "--db", address.uri).stdout


def test_named_database_is_used(directory, monkeypatch):
    address = server.locate(directory, create=False)
    monkeypatch.setenv("NEO4J_PASSWORD", address.auth[1])
    monkeypatch.setenv("NEO4J_DATABASE", "elsewhere")
    with closing(Database(address.uri)) as database, pytest.raises(StoreError, match="elsewhere"):
        database.write("CREATE (:Note {text: 'wrong database'})")
    for location in (f"{address.uri}/neo4j", directory):
        with closing(Database(location)) as database:
            assert database.read("MATCH (n:Note) RETURN n.text AS text") == [{"text": "first"}]


def test_write_records_bookmark_for_later_sessions(directory):
    with closing(Database(directory)) as database:
        database.write("CREATE (n) DELETE n")
        assert database.bookmarks.get_bookmarks()


@requires_posix
def test_first_sigint_cancels_query(directory):
    slow_query = "UNWIND range(1, 1000000) AS a UNWIND range(1, 1000000) AS b RETURN sum(a % b)"
    find_slow_query = "SHOW TRANSACTIONS YIELD currentQuery WHERE currentQuery STARTS WITH 'UNWIND' RETURN 1"
    address = server.locate(directory, create=False)

    def interrupt_main_thread():
        wait_until(lambda: read_column(address, find_slow_query))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
    threading.Thread(target=interrupt_main_thread, daemon=True).start()
    with closing(Database(directory)) as database:
        with pytest.raises(KeyboardInterrupt):
            list(database.stream(slow_query, {}))
        signal.signal(signal.SIGINT, previous_handler)
        assert database.read("RETURN 1 AS one") == [{"one": 1}]
    wait_until(lambda: not read_column(address, find_slow_query))


def test_partly_read_query_reports_unknown_property(directory):
    messages = []
    with (
        closing(Database(directory)) as database,
        closing(database.stream("MATCH (n:Note) RETURN n.txet", {}, warn=messages.append)) as rows,
    ):
        next(rows)
    assert "txet" in messages[0]


def test_unsupported_parameter_raises_query_error(directory):
    with closing(Database(directory)) as database:
        for value in (2**64, object(), "\ud800"):
            with pytest.raises(QueryError, match="parameters"):
                list(database.stream("RETURN $value", {"value": value}))
        assert list(database.stream("RETURN 1 AS one", {})) == [["one"], [1]]


def test_killed_watchdog_is_replaced_without_server_restart(directory):
    server_pid = get_server_process(directory).pid
    watchdog = get_watchdog_process(directory)
    processes.kill_process(watchdog)
    server.locate(directory, create=False)
    assert get_server_process(directory).pid == server_pid
    assert get_watchdog_process(directory).pid != watchdog.pid


@requires_posix
def test_store_served_from_another_container_is_rejected(directory, monkeypatch):
    status = server.get_status(directory)
    with monkeypatch.context() as patch:
        patch.setattr(processes, "find_process", lambda pid, argument: None)
        with pytest.raises(StoreError, match="served by another"):
            server.locate(directory, create=False)
    assert server.get_status(directory) == status


@pytest.mark.restarts_server
def test_killed_server_recovers_despite_reused_pid_and_port(directory, monkeypatch):
    read_column(server.locate(directory, create=False), "CREATE (:Acknowledged)")
    state = store_directory.read_state(directory)
    watchdog = get_watchdog_process(directory)
    processes.kill_process(get_server_process(directory))
    assert wait_for_exit(watchdog)
    with (
        subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as unrelated,
        socket.create_server(("127.0.0.1", state.port)),
    ):
        store_directory.write_state(directory, replace(state, pid=unrelated.pid, keeper_pid=unrelated.pid))
        assert not server.get_status(directory).running
        assert not server.stop(directory)
        # On the first attempt the port appears free, and is bound before Neo4j can bind it.
        ports = [state.port]
        find_free_port = lifecycle._find_free_port
        monkeypatch.setattr(lifecycle, "_find_free_port", lambda port: ports.pop() if ports else find_free_port(port))
        address = server.locate(directory, create=False)
        assert unrelated.poll() is None
    assert not ports
    assert not address.uri.endswith(f":{state.port}")
    assert read_column(address, "MATCH (n:Acknowledged) RETURN count(n)") == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.restarts_server
def test_server_is_restarted_after_failed_write(directory):
    address = server.locate(directory, create=False)
    get_server_process(directory).rlimit(psutil.RLIMIT_FSIZE, (2_000_000, 2_000_000))  # simulates a full disk
    with pytest.raises(neo4j.exceptions.DatabaseError):
        read_column(address, "UNWIND range(1, 50000) AS i CREATE (:Note {text: toString(i)})")
    assert server.locate(directory, create=False) == address
    assert read_notes(directory) == ["first"]


@pytest.mark.restarts_server
def test_purge_erases_deleted_records_and_keeps_everything_else(directory, user_data, monkeypatch):
    address = server.locate(directory, create=False)
    create_and_delete_person(directory)
    expected = read_contents(directory)
    assert find_deleted_values(*read_all_files(directory)) == list(DELETED_VALUES)

    monkeypatch.setattr(clean_copy, "NODE_BATCH_SIZE", 2)
    run_db_command("purge", "--db", directory)
    assert find_deleted_values(*read_all_files(directory)) == []
    assert server.get_status(directory).uri == address.uri
    assert read_contents(directory) == expected
    assert read_column(replace(address, auth=("grader", "a-second-password")), "RETURN 1") == [1]


def test_interrupted_purge_is_finished(tmp_path):
    for name in ("data/half-deleted", "data.purged/clean", "logs/debug.log"):
        (tmp_path / name).mkdir(parents=True)
    for _ in range(2):
        store_directory.finish_purge(tmp_path)
        assert sorted(tmp_path.rglob("*")) == [tmp_path / "data", tmp_path / "data" / "clean"]


def test_backup_rejects_existing_file_and_path_inside_store(directory, tmp_path):
    backup_file = tmp_path / "existing.dump"
    backup_file.write_text("older")
    with pytest.raises(StoreError, match="--overwrite"):
        server.backup(directory, backup_file)
    with pytest.raises(StoreError, match="inside the store"):
        server.backup(directory, directory / "password", overwrite=True)
    assert backup_file.read_text() == "older"


@pytest.fixture(scope="module")
def backup_file(directory, user_data, tmp_path_factory):
    """A backup of the running, pinned store, made after a deletion and written over an existing file."""
    backup_file = tmp_path_factory.mktemp("backup") / "sauvegarde é.dump"
    backup_file.write_text("older")
    uri = server.start(directory).uri
    create_and_delete_person(directory)
    assert run_db_command("backup", backup_file, "--overwrite", "--db", directory).stdout == f"{backup_file}\n"
    status = server.get_status(directory)
    assert status.pinned
    assert status.uri == uri
    return backup_file


@requires_posix
def test_backup_is_private_and_has_no_deleted_records(backup_file):
    assert list(backup_file.parent.iterdir()) == [backup_file]
    assert stat.S_IMODE(backup_file.stat().st_mode) == 0o600
    assert b"P-0043/staying" in decompress_dump(backup_file)
    assert find_deleted_values(decompress_dump(backup_file)) == []


def test_failed_restore_leaves_no_files(directory, backup_file, tmp_path):
    with pytest.raises(StoreError, match="not empty"):
        server.restore(backup_file, directory)
    dump = backup_file.read_bytes()
    damaged_file = tmp_path / "damaged.dump"
    for damaged in [b"not a backup", dump[: len(dump) // 2], dump[:2000] + bytes(8) + dump[2008:]]:
        damaged_file.write_bytes(damaged)
        with pytest.raises(StoreError, match="could not read the backup"):
            server.restore(damaged_file, tmp_path / "new" / "store")
        assert list(tmp_path.iterdir()) == [damaged_file]


@requires_posix
@pytest.mark.restarts_server
def test_killed_restore_and_backup_leave_no_data_behind(directory, backup_file, tmp_path):
    restored = tmp_path / "store"
    orphan = kill_during_admin_tool("restore", backup_file, "--db", restored, tool_command="load")
    assert list(tmp_path.iterdir()) == [restored]
    with pytest.raises(StoreError, match="run `retigraph db restore` again"):
        server.locate(restored, create=True)
    run_db_command("restore", backup_file, "--db", restored)
    assert not processes.is_alive(orphan)
    assert read_contents(restored) == read_contents(directory)
    assert server.locate(restored, create=False).auth != server.locate(directory, create=False).auth

    as_is_file = tmp_path / "as-is.dump"
    create_and_delete_person(restored)
    orphan = kill_during_admin_tool("backup", as_is_file, "--as-is", "--db", restored, tool_command="dump")
    assert [path.suffix for path in tmp_path.iterdir() if path != restored] == [".partial"]
    server.locate(restored, create=False)
    assert not processes.is_alive(orphan)
    assert list(tmp_path.iterdir()) == [restored]

    # A crashed store can be backed up too, and is left stopped.
    processes.kill_process(get_server_process(restored))
    run_db_command("backup", as_is_file, "--as-is", "--db", restored)
    assert find_deleted_values(decompress_dump(as_is_file))
    assert not server.get_status(restored).running


@requires_posix
@pytest.mark.restarts_server
def test_store_can_be_copied_moved_and_deleted(directory, tmp_path):
    address = server.locate(directory, create=False)
    copy = tmp_path / "copy"
    shutil.copytree(directory, copy)
    assert not server.get_status(copy).running
    read_column(server.locate(copy, create=False), "CREATE (:Note {text: 'second'})")
    assert server.locate(directory, create=False) == address
    assert read_notes(directory) == ["first"]

    processes.kill_process(get_watchdog_process(copy))  # so that no process detects the move
    orphan = get_server_process(copy)
    moved = copy.rename(tmp_path / "moved")
    assert read_notes(moved) == ["first", "second"]
    assert not processes.is_alive(orphan)

    store_processes = [get_server_process(moved), get_watchdog_process(moved)]
    shutil.rmtree(moved)
    assert all(map(wait_for_exit, store_processes))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.restarts_server
def test_only_idle_unpinned_server_stops_automatically(directory, monkeypatch):
    monkeypatch.setenv("RETIGRAPH_DB_IDLE_SECONDS", "2")
    monkeypatch.setenv("RETIGRAPH_DB_HEAP", "300m")
    monkeypatch.setenv("RETIGRAPH_DB_PAGE_CACHE", "32m")
    server.start(directory)
    processes.kill_process(get_watchdog_process(directory))  # its replacement reads the new timeout
    assert "until `retigraph db stop`" in run_db_command("start", "--db", directory).stdout
    time.sleep(4)
    assert server.get_status(directory).running
    server_process = get_server_process(directory)
    watchdog = get_watchdog_process(directory)
    run_db_command("stop", "--db", directory)
    assert not processes.is_alive(server_process)
    assert wait_for_exit(watchdog)
    assert "stopped" in run_db_command("status", "--db", directory).stdout

    with create_driver(server.locate(directory, create=False)) as driver:
        (record,) = driver.execute_query("SHOW SETTINGS 'server.memory.pagecache.size' YIELD value").records
        assert record["value"] == "32.00MiB"
        assert "-Xmx300m" in get_server_process(directory).cmdline()
        store_processes = [get_server_process(directory), get_watchdog_process(directory)]
        time.sleep(4)
        assert server.get_status(directory).running
    assert all(map(wait_for_exit, store_processes))
    assert store_directory.read_state(directory).pid is None  # stopped cleanly


def test_failed_start_reports_console_log(tmp_path, monkeypatch):
    monkeypatch.setenv("RETIGRAPH_DB_PAGE_CACHE", "999999g")
    with pytest.raises(StoreError, match="(?s)console.log.*memory"):
        server.locate(tmp_path, create=True)
    assert not server.get_status(tmp_path).running
