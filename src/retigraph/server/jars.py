"""Neo4j's jars: pinned by neo4j.lock, downloaded once from a Maven repository, and verified before every start."""

import hashlib
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from retigraph.core.errors import StoreError
from retigraph.server import settings
from retigraph.server.locks import lock_directory
from retigraph.server.messages import print_status, redact_credentials

LOCK_FILE = Path(__file__).with_name("neo4j.lock")
DOWNLOAD_RETRY_COUNT = 2
DOWNLOAD_THREAD_COUNT = 4
DOWNLOAD_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class Jar:
    """One line of the lock file: a SHA-256 digest and Maven coordinates."""

    sha256: str
    group: str
    name: str
    version: str
    classifier: str = ""

    @property
    def filename(self) -> str:
        """File name in the cache. It includes the group, because artifact names are not unique."""
        return f"{self.group}-{Path(self.repository_path).name}"

    @property
    def repository_path(self) -> str:
        """Path relative to the root of a Maven repository."""
        stem = "-".join(filter(None, [self.name, self.version, self.classifier]))
        return "/".join([*self.group.split("."), self.name, self.version, f"{stem}.jar"])


def read_lock_file() -> list[Jar]:
    """Return the pinned jars."""
    lines = [line.split() for line in LOCK_FILE.read_text().splitlines() if not line.startswith("#")]
    return [Jar(sha256, *coordinates.split(":")) for sha256, coordinates in lines]


def install_jars() -> Path:
    """Download any pinned jar that is missing or damaged, and return the directory that holds them all."""
    jars = read_lock_file()
    # Named by its contents, so that two releases of retigraph never mix their jars on one class path.
    digest = hashlib.sha256("".join(jar.sha256 for jar in jars).encode()).hexdigest()
    directory = settings.get_cache_directory() / f"neo4j-{digest[:12]}"
    if _find_missing_jars(jars, directory):
        directory.mkdir(parents=True, exist_ok=True)
        with lock_directory(directory):
            if missing := _find_missing_jars(jars, directory):  # the previous lock holder may have downloaded them
                _download_jars(missing, directory)
    return directory


def _find_missing_jars(jars: list[Jar], directory: Path) -> list[Jar]:
    return [jar for jar in jars if not _has_digest(directory / jar.filename, jar.sha256)]


def _has_digest(path: Path, sha256: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def _download_jars(jars: list[Jar], directory: Path) -> None:
    import pooch
    from jgo.constants import MAVEN_CENTRAL_URL
    from tqdm import tqdm

    print_status(f"Downloading Neo4j Community (GPL-3.0), once, to {directory}")
    pooch.get_logger().setLevel(logging.WARNING)  # at INFO it prints each URL, with a mirror's credentials
    repository_url = settings.get_maven_mirror() or MAVEN_CENTRAL_URL
    with ThreadPoolExecutor(DOWNLOAD_THREAD_COUNT) as pool:
        downloads = pool.map(partial(_download_jar, repository_url, directory), jars)
        list(tqdm(downloads, total=len(jars), desc="Neo4j", unit="jar", disable=None))


def _download_jar(repository_url: str, directory: Path, jar: Jar) -> None:
    import pooch

    cache = pooch.Pooch(
        directory,
        base_url="",
        registry={jar.filename: f"sha256:{jar.sha256}"},
        urls={jar.filename: f"{repository_url}/{jar.repository_path}"},
        retry_if_failed=DOWNLOAD_RETRY_COUNT,
    )
    # With streaming, pooch leaves the socket open after an HTTP error.
    downloader = pooch.HTTPDownloader(chunk_size=DOWNLOAD_CHUNK_BYTES, stream=False)
    try:
        cache.fetch(jar.filename, downloader=downloader)
    except (OSError, ValueError) as error:  # network or disk failure; digest mismatch
        raise StoreError(
            f"Cannot download {jar.name} {jar.version}, a part of Neo4j: {redact_credentials(error)}\n"
            "Run the command again to resume, or set RETIGRAPH_MAVEN_MIRROR to a Maven repository that you can reach."
        ) from None
