"""Find a Java runtime for Neo4j: the machine's own, or else one that is downloaded once."""

import ctypes
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from retigraph.core.errors import StoreError
from retigraph.server.messages import print_status, redact_credentials

MIN_JAVA_VERSION = 25
DOWNLOADED_RUNTIME = f"temurin-jre:{MIN_JAVA_VERSION}"
ANSI_CODE_PAGE = "mbcs" if sys.platform == "win32" else None
MAX_WINDOWS_PATH_LENGTH = 32768
INSTALL_HINT = f"Install Java {MIN_JAVA_VERSION}, and put it on PATH or name it in JAVA_HOME."
# The command line tool sets these for its worker processes. They would stop the server from releasing memory.
WORKER_MALLOC_VARIABLES = ("MALLOC_MMAP_MAX_", "MALLOC_TRIM_THRESHOLD_")


def find_java() -> Path:
    """Return a Java executable of at least `MIN_JAVA_VERSION`: from JAVA_HOME, from PATH, or downloaded."""
    java_home = os.environ.get("JAVA_HOME")
    candidates = [_get_executable(Path(java_home)) if java_home else None, shutil.which("java")]
    for candidate in filter(None, candidates):
        if executable := _resolve_executable(Path(candidate)):
            return executable
    downloaded_home = _install_runtime()
    if executable := _resolve_executable(_get_executable(downloaded_home)):
        return executable
    raise StoreError(f"Neo4j needs Java, and the one downloaded to {downloaded_home} does not run. {INSTALL_HINT}")


def build_environment() -> dict[str, str]:
    """Return the environment variables for a Java process."""
    inherited = {name: value for name, value in os.environ.items() if name not in WORKER_MALLOC_VARIABLES}
    # On Linux, Java decodes file names by the locale, and cannot open a non-ASCII one under cron's or Docker's "C".
    return inherited | ({"LC_ALL": "C.UTF-8"} if sys.platform == "linux" else {})


def format_path(path: Path) -> str:
    """Return `path` as an argument for Java.

    On Windows, Java reads its arguments in the ANSI code page, so a path with other characters is given by its short
    (8.3) name.
    """
    return str(path) if _is_encodable(str(path)) else _get_short_name(path)


def validate_path(path: Path) -> None:
    """Raise StoreError if `path`, which must exist, cannot be passed to Java."""
    if not _is_encodable(format_path(path)):
        raise StoreError(
            f"Java cannot open {path}, which has characters outside this system's code page. "
            "Choose a directory with an ASCII path (RETIGRAPH_CACHE moves the cache)."
        )


def _is_encodable(text: str) -> bool:
    return ANSI_CODE_PAGE is None or text.encode(ANSI_CODE_PAGE, "replace").decode(ANSI_CODE_PAGE) == text


def _get_short_name(path: Path) -> str:
    """Return the 8.3 name of `path`, or `path` itself if it does not exist or its drive has no short names."""
    buffer = ctypes.create_unicode_buffer(str(path), MAX_WINDOWS_PATH_LENGTH)
    if sys.platform == "win32":
        ctypes.windll.kernel32.GetShortPathNameW(str(path), buffer, MAX_WINDOWS_PATH_LENGTH)
    return buffer.value


def _get_executable(java_home: Path) -> Path:
    return java_home / "bin" / ("java.exe" if sys.platform == "win32" else "java")


def _resolve_executable(candidate: Path) -> Path | None:
    """Return the JVM behind `candidate`, which may be a launcher with its own pid; None if broken or too old."""
    command = [str(candidate), "-Xmx32m", "-XshowSettings:properties", "-version"]
    try:
        process = subprocess.run(command, capture_output=True, text=True, errors="replace", env=build_environment())
    except OSError:
        return None
    version = re.search(r"java\.specification\.version = (\d+)", process.stderr)
    java_home = re.search(r"java\.home = (.+)", process.stderr)
    if not version or not java_home or int(version[1]) < MIN_JAVA_VERSION:
        return None
    executable = _get_executable(Path(java_home[1]))
    return executable if executable.is_file() else candidate.absolute()


def _install_runtime() -> Path:
    """Return the home directory of `DOWNLOADED_RUNTIME`, downloading it unless cjdk has cached it."""
    import cjdk

    try:
        # A cached runtime is found through the cached index, however old, so that it works offline.
        if cached := cjdk.list_jdks(jdk=DOWNLOADED_RUNTIME, cached_only=True, index_ttl=math.inf):
            return cjdk.java_home(jdk=cached[-1], index_ttl=math.inf, progress=False)
        print_status(f"This machine has no Java {MIN_JAVA_VERSION} or newer. Downloading {DOWNLOADED_RUNTIME}, once")
        return cjdk.java_home(jdk=DOWNLOADED_RUNTIME, progress=sys.stderr.isatty())  # the index expires after a day
    except cjdk.CjdkError as error:
        reason = redact_credentials(error)
        raise StoreError(f"Neo4j needs Java, and downloading it failed: {reason}\n{INSTALL_HINT}") from None
