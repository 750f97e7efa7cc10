"""Downloading jars and Java, from an HTTP server on loopback."""

import hashlib
import io
import json
import os
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import cjdk
import pytest

from retigraph import server
from retigraph.core.errors import StoreError
from retigraph.server import jars, java
from tests.server.helpers import requires_posix

JAR_BYTES = b"the contents of a jar" * 100
JAR_PATH = "/org/example/part/1.0/part-1.0-linux.jar"


class QueuedResponseHandler(BaseHTTPRequestHandler):
    """Sends each of a path's responses once, always with the Content-Length of the last one."""

    def do_GET(self):
        responses = self.server.responses.get(self.path)
        if not responses:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(responses[-1])))
        self.end_headers()
        self.wfile.write(responses.pop(0))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def http_server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), QueuedResponseHandler) as http_server:
        http_server.responses = {}
        http_server.url = f"http://127.0.0.1:{http_server.server_port}"
        thread = threading.Thread(target=http_server.serve_forever, args=[0.01])
        thread.start()
        yield http_server
        http_server.shutdown()
        thread.join()


@pytest.fixture
def mirror(http_server, tmp_path, monkeypatch):
    lock_file = tmp_path / "neo4j.lock"
    lock_file.write_text(f"{hashlib.sha256(JAR_BYTES).hexdigest()} org.example:part:1.0:linux\n")
    monkeypatch.setattr(jars, "LOCK_FILE", lock_file)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))  # between retries
    monkeypatch.setenv("RETIGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RETIGRAPH_MAVEN_MIRROR", http_server.url.replace("://", "://ana:s3cret@") + "/")
    return http_server


@pytest.fixture
def java_index(http_server, tmp_path, monkeypatch):
    """A machine without Java, and an index that offers Java 25."""
    http_server.responses = {
        "/index.json": [build_index(http_server, "1.25.0.3")],
        "/jre.tgz": [build_runtime_archive(build_fake_java(25))],
    }
    monkeypatch.setattr(cjdk, "java_home", partial(cjdk.java_home, _allow_insecure_for_testing=True))  # plain HTTP
    monkeypatch.setattr(cjdk, "list_jdks", partial(cjdk.list_jdks, _allow_insecure_for_testing=True))
    monkeypatch.setenv("CJDK_INDEX_URL", f"{http_server.url}/index.json")
    monkeypatch.setenv("CJDK_CACHE_DIR", str(tmp_path / "cjdk"))
    monkeypatch.setenv("CJDK_OS", "linux")
    monkeypatch.setenv("CJDK_ARCH", "amd64")
    monkeypatch.setenv("PATH", str(tmp_path / "on-path" / "bin"))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "home"))
    return http_server


def read_installed_jars():
    return [path.read_bytes() for path in jars.install_jars().glob("*.jar")]


def build_fake_java(version):
    return f"#!/bin/sh\necho '    java.home = /nowhere\n    java.specification.version = {version}' >&2\n".encode()


def install_java(java_home, script):
    executable = java_home / "bin" / "java"
    executable.parent.mkdir(parents=True)
    executable.write_bytes(script)
    executable.chmod(0o755)


def build_runtime_archive(script):
    entry = tarfile.TarInfo("jre/bin/java")
    entry.size = len(script)
    entry.mode = 0o755
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(script))
    return buffer.getvalue()


def build_index(http_server, version):
    runtimes = {"jdk@temurin-jre": {version: f"tgz+{http_server.url}/jre.tgz"}}
    return json.dumps({"linux": {"amd64": runtimes}}).encode()


def expire_cached_index(tmp_path):
    (index_file,) = tmp_path.rglob("jdk-index.json")
    os.utime(index_file, (0, 0))


def test_pinned_jars_have_distinct_filenames():
    pinned = jars.read_lock_file()
    assert len({jar.filename for jar in pinned}) == len(pinned)
    assert ("org.neo4j", "neo4j") in {(jar.group, jar.name) for jar in pinned}


def test_concurrent_installs_download_once(mirror, capfd):
    mirror.responses[JAR_PATH] = [JAR_BYTES]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: read_installed_jars(), range(2))) == [[JAR_BYTES], [JAR_BYTES]]
    output = capfd.readouterr()
    assert output.out == ""
    assert output.err.count("Downloading") == 1
    assert "s3cret" not in output.err


def test_truncated_or_corrupt_download_is_retried(mirror):
    mirror.responses[JAR_PATH] = [JAR_BYTES[:100], JAR_BYTES[::-1], JAR_BYTES]
    assert read_installed_jars() == [JAR_BYTES]


def test_jar_damaged_on_disk_is_replaced(mirror):
    mirror.responses[JAR_PATH] = [JAR_BYTES, JAR_BYTES]
    next(jars.install_jars().glob("*.jar")).write_bytes(b"")
    assert read_installed_jars() == [JAR_BYTES]


@pytest.mark.parametrize(("responses", "reason"), [([JAR_BYTES[::-1]] * 3, "SHA256"), ([], "Not Found")])
def test_failed_download_leaves_no_jar_and_no_store(mirror, tmp_path, responses, reason):
    mirror.responses[JAR_PATH] = list(responses)
    with pytest.raises(StoreError, match=f"(?s){reason}.*RETIGRAPH_MAVEN_MIRROR") as error:
        server.locate(tmp_path / "store", create=True)
    assert "s3cret" not in str(error.value)
    assert not (tmp_path / "store").exists()
    assert not list(tmp_path.glob("**/*.jar"))


@requires_posix
@pytest.mark.parametrize(
    "installed", [None, build_fake_java("1.8"), build_fake_java(21), b""], ids=["none", "8", "21", "broken"]
)
def test_java_is_downloaded_if_missing_old_or_broken(java_index, tmp_path, installed, capfd):
    if installed is not None:
        install_java(tmp_path / "on-path", installed)
    assert java.find_java().is_relative_to(tmp_path / "cjdk")
    assert capfd.readouterr().out == ""


@requires_posix
def test_downloaded_java_works_offline_after_index_expires(java_index, tmp_path, capfd):
    executable = java.find_java()
    expire_cached_index(tmp_path)
    capfd.readouterr()
    assert not any(java_index.responses.values())
    assert java.find_java() == executable
    assert capfd.readouterr() == ("", "")


@requires_posix
def test_expired_index_without_required_version_is_refreshed(java_index, tmp_path):
    java_index.responses["/index.json"].insert(0, build_index(java_index, "1.21.0.5"))
    assert cjdk.list_jdks(vendor="temurin-jre", cached_only=False) == ["temurin-jre:1.21.0.5"]
    expire_cached_index(tmp_path)
    assert java.find_java().is_relative_to(tmp_path / "cjdk")


@requires_posix
@pytest.mark.parametrize(("version", "expected"), [(25, "home"), (17, "on-path")])
def test_java_home_is_preferred_unless_too_old(java_index, tmp_path, version, expected):
    install_java(tmp_path / "home", build_fake_java(version))
    install_java(tmp_path / "on-path", build_fake_java(25))
    assert java.find_java() == tmp_path / expected / "bin" / "java"


@requires_posix
def test_launcher_script_resolves_to_real_java(tmp_path, monkeypatch):
    executable = java.find_java()
    install_java(tmp_path, f'#!/bin/sh\n"{executable}" "$@"\n'.encode())
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert java.find_java() == executable


@pytest.mark.parametrize("path", ["/index.json", "/jre.tgz"])
def test_failed_java_download_names_version_to_install(java_index, path):
    java_index.responses[path] = [b"a captive portal's page"]
    with pytest.raises(StoreError, match="Install Java 25"):
        java.find_java()
