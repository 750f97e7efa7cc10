"""Run Neo4j as a separate program: its server, and its administration tool."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from retigraph.core.errors import StoreError
from retigraph.server import jars, java, processes, settings, store_directory

CONFIG_DIRECTORY = "conf"
_HOSTS_FILE = "hosts"
_ADMIN_TOOL_CLASS = "org.neo4j.cli.AdminTool"
_SERVER_CLASS = "org.neo4j.server.Neo4jCommunity"
_OPENED_PACKAGES = ("java.nio", "java.io", "sun.nio.ch", "java.util.concurrent")
# With default options, JIT compilation costs more CPU time than writing a few hundred images. These compile only the
# hotter methods and inline less: a new server then costs a quarter less, and a large query a fifth more.
_JIT_OPTIONS = (
    "-XX:FreqInlineSize=100",
    "-XX:InlineSmallCode=800",
    "-XX:MaxInlineLevel=7",
    "-XX:Tier3InvocationThreshold=1000",
    "-XX:Tier3MinInvocationThreshold=500",
    "-XX:Tier3CompileThreshold=5000",
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=15000",
    "-XX:Tier4CompileThreshold=200000",
)
_IGNORED_OUTPUT_PREFIXES = ("\t", "Files: ", "Done: ", "Load failed", "Dump failed", "Run with", "WARNING: ")


@dataclass(frozen=True)
class Installation:
    """Java and Neo4j's jars, ready to run on any store directory."""

    jvm_command: tuple[str, ...]  # the command line up to the main class
    page_cache_size: str

    def start_server(self, directory: Path, port: int) -> int:
        """Start a server on `directory` without waiting for it, and return its pid."""
        config_directory = self._write_config(directory, port)
        arguments = [_format_server_argument(directory), f"--config-dir={config_directory}", "--console-mode"]
        log_path = get_console_log_path(directory)
        log_path.parent.mkdir(exist_ok=True)
        command = [*self._build_jvm_command(config_directory), _SERVER_CLASS, *arguments]
        return processes.spawn_detached(command, log_path, java.build_environment())

    def set_initial_password(self, directory: Path) -> None:
        """Generate the store's password. Neo4j accepts one only before the first start."""
        password = secrets.token_hex(24)
        with tempfile.TemporaryDirectory(dir=directory) as temporary_directory:
            # Java reads the arguments from a file, which keeps the password out of the process list.
            path = Path(temporary_directory, "arguments")
            path.touch(mode=0o600)
            path.write_text(f"{_ADMIN_TOOL_CLASS} dbms set-initial-password {password}")
            self._run_admin_tool(directory, "set the store's password", [f"@{java.format_path(path)}"])
            path.write_text(password + "\n")
            path.replace(directory / store_directory.PASSWORD_FILE)

    def dump_database(self, directory: Path, output_directory: Path) -> Path:
        """Dump the database in `directory`, which must have been stopped cleanly, and return the new file."""
        java.validate_path(output_directory)
        destination = f"--to-path={java.format_path(output_directory)}"
        arguments = [_ADMIN_TOOL_CLASS, "database", "dump", store_directory.DATABASE_NAME, destination]
        self._run_admin_tool(directory, "write the backup", arguments)
        return output_directory / f"{store_directory.DATABASE_NAME}.dump"

    def load_database(self, directory: Path, dump: IO[bytes]) -> None:
        """Create the database in `directory` from `dump`."""
        arguments = [_ADMIN_TOOL_CLASS, "database", "load", store_directory.DATABASE_NAME, "--from-stdin"]
        self._run_admin_tool(directory, "read the backup", arguments, stdin=dump)

    def _write_config(self, directory: Path, port: int) -> Path:
        """Write neo4j.conf, and return its directory. No Java process may run without it: see its privacy settings."""
        java.validate_path(directory)
        template = Path(__file__).with_name("neo4j.conf").read_text()
        config_file = directory / CONFIG_DIRECTORY / "neo4j.conf"
        config_file.parent.mkdir(exist_ok=True)
        config_file.write_text(template.format(port=port, page_cache_size=self.page_cache_size))
        config_file.with_name(_HOSTS_FILE).write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        return Path(java.format_path(directory), CONFIG_DIRECTORY)

    def _build_jvm_command(self, config_directory: Path) -> list[str]:
        # With a hosts file, Java sends no DNS query, either for this machine's name or for a URL in a user's Cypher.
        return [*self.jvm_command, f"-Djdk.net.hosts.file={config_directory / _HOSTS_FILE}"]

    def _run_admin_tool(
        self, directory: Path, action: str, arguments: list[str], stdin: IO[bytes] | int = subprocess.DEVNULL
    ) -> None:
        config_directory = self._write_config(directory, port=0)
        paths = {"NEO4J_HOME": str(config_directory.parent), "NEO4J_CONF": str(config_directory)}
        result = subprocess.run(
            [*self._build_jvm_command(config_directory), _format_admin_tool_argument(directory), *arguments],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env=java.build_environment() | paths,
        )
        if result.returncode:
            raise StoreError(f"Neo4j could not {action}:\n{extract_error_tail(result.stdout)}")


def install_neo4j() -> Installation:
    """Find or download Java and Neo4j."""
    options = [
        f"-Xmx{settings.get_heap_size()}",
        "-XX:+UseSerialGC",
        *_JIT_OPTIONS,
        "--enable-native-access=ALL-UNNAMED",
        "--sun-misc-unsafe-memory-access=allow",
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_PACKAGES),
    ]
    page_cache_size = settings.get_page_cache_size()
    executable = java.find_java()
    jar_directory = jars.install_jars()
    java.validate_path(jar_directory)
    class_path = Path(java.format_path(jar_directory), "*")
    return Installation((java.format_path(executable), "-cp", str(class_path), *options), page_cache_size)


def find_server(pid: int | None, directory: Path) -> psutil.Process | None:
    """Return process `pid` if it is a Neo4j server on `directory`."""
    return processes.find_process(pid, _format_server_argument(directory))


def kill_orphans(directory: Path) -> None:
    """Kill every server and administration tool on `directory`. The caller holds its lock, so none is in use."""
    arguments = (_format_server_argument(directory), _format_admin_tool_argument(directory))
    for pid in psutil.pids():
        for argument in arguments:
            if orphan := processes.find_process(pid, argument):
                processes.kill_process(orphan)


def _format_server_argument(directory: Path) -> str:
    return f"--home-dir={java.format_path(directory)}"


def _format_admin_tool_argument(directory: Path) -> str:
    """Return a system property whose only purpose is to identify the process in `kill_orphans`."""
    return f"-Dretigraph.store={java.format_path(directory)}"


def is_store_locked(directory: Path) -> bool:
    """Return whether any Neo4j has the store open, including one in another container or on another machine."""
    try:
        with (directory / store_directory.DATA_DIRECTORY / "databases" / "store_lock").open("r+b") as file:
            if sys.platform == "win32":
                file.read(1)  # Windows locks are mandatory
            else:
                os.lockf(file.fileno(), os.F_TEST, 0)
    except BlockingIOError, PermissionError:
        return True
    except FileNotFoundError:
        pass
    return False


def get_console_log_path(directory: Path) -> Path:
    """Return the file that receives the server's standard output and standard error."""
    return directory / store_directory.LOG_DIRECTORY / "console.log"


def extract_error_tail(output: str) -> str:
    """Return the last five lines of Java's `output`, without stack frames or progress reports."""
    lines = [line for line in output.splitlines() if line.strip() and not line.startswith(_IGNORED_OUTPUT_PREFIXES)]
    return "\n".join(f"  {line[:400]}" for line in lines[-5:])
