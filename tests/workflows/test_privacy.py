"""Neither measuring nor the private server sends anything. Native code and Java show it only in system calls."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from retigraph.server.neo4j_process import install_neo4j

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace, to see every connection")

MEASURING_COMMANDS = {
    "the command and its workers": ["-m", "retigraph", "measure", "left.jpg", "right.jpg", "--jobs", "2", "--out"],
    "the API": ["-c", "import retigraph; retigraph.measure('left.jpg')"],
}
SERVER_SCRIPT = """
import sys
from retigraph import server
from retigraph.store.database import Database

database = Database(sys.argv[1], create=True)
try:
    database.write("CREATE (:Note)")
    print(database.address.uri.rpartition(":")[2])
finally:
    database.close()
    server.stop(sys.argv[1])
"""


def trace_internet_calls(arguments, log_file, **options):
    """Run Python with `arguments`. Return its output, and every call of it or a descendant that names an IP address."""
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg", "-o", log_file]
    result = subprocess.run([*strace, sys.executable, *arguments], stdout=subprocess.PIPE, check=True, **options)
    return result.stdout.decode(), [call for call in log_file.read_text().splitlines() if "AF_INET" in call]


@pytest.mark.parametrize("command", MEASURING_COMMANDS)
def test_measuring_opens_no_connection_and_writes_no_device_id(command, photos, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    arguments = [*MEASURING_COMMANDS[command], tmp_path / "out"]
    _, calls = trace_internet_calls(arguments, tmp_path / "calls", cwd=photos, env=inherited | {"HOME": str(home)})
    assert [call for call in calls if " bind(" not in call] == []
    assert list(home.rglob("Microsoft")) == []


def test_server_binds_to_loopback_and_sends_nothing_from_first_start(tmp_path):
    install_neo4j()  # any download happens before tracing starts
    port, calls = trace_internet_calls(["-c", SERVER_SCRIPT, tmp_path / "store"], tmp_path / "calls")
    own_port = f"port=htons({port.strip()})"
    assert any(" bind(" in call and own_port in call for call in calls)
    for call in calls:
        assert re.search(r'"(127\.0\.0\.1|::ffff:127\.0\.0\.1|::1)"', call), call
        assert " bind(" in call or (" connect(" in call and own_port in call), call
