"""The environment variables that configure the private server."""

import os
import re
from pathlib import Path

from retigraph.core.errors import StoreError

_SIZE_PATTERN = r"[1-9]\d*[mMgG]"


def get_heap_size() -> str:
    """Return Java's maximum heap size, such as "1g"."""
    return _read_variable("RETIGRAPH_DB_HEAP", "1g", _SIZE_PATTERN, "a size such as 512m or 4g")


def get_page_cache_size() -> str:
    """Return the size of Neo4j's page cache, such as "512m"."""
    return _read_variable("RETIGRAPH_DB_PAGE_CACHE", "512m", _SIZE_PATTERN, "a size such as 512m or 4g")


def get_idle_timeout_seconds() -> int:
    """Return how long an unpinned server runs without a client."""
    return int(_read_variable("RETIGRAPH_DB_IDLE_SECONDS", "600", r"[1-9]\d*", "a whole number of seconds, 1 or more"))


def get_maven_mirror() -> str:
    """Return the URL of the user's Maven repository, or "" for the default one."""
    return _read_variable("RETIGRAPH_MAVEN_MIRROR", "", r"(https?://\S+)?", "an http or https URL").rstrip("/")


def get_cache_directory() -> Path:
    """Return the directory for downloads."""
    import platformdirs

    default = platformdirs.user_cache_dir("retigraph", appauthor=False)
    return Path(os.environ.get("RETIGRAPH_CACHE") or default).expanduser().resolve()


def _read_variable(name: str, default: str, pattern: str, expected: str) -> str:
    value = os.environ.get(name) or default
    if not re.fullmatch(pattern, value):
        raise StoreError(f"{name} must be {expected}.")
    return value
