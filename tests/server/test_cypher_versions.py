"""The query library and the store's maintenance statements are current Cypher 25, and Docker matches the server."""

import re
from pathlib import Path

import pytest

from retigraph import queries
from retigraph.server import clean_copy, jars
from tests.cypher_check import find_cypher_25_problems

CLEAN_COPY_STATEMENTS = [value for name, value in vars(clean_copy).items() if name.isupper() and isinstance(value, str)]


@pytest.fixture
def database(store):
    if store.database.driver.get_server_info().agent.startswith("Neo4j/5."):
        pytest.skip("this server has no Cypher 25")
    return store.database


def test_check_reports_deprecated_and_removed_syntax(database):
    assert "deprecated" in find_cypher_25_problems(database, "MATCH (n) RETURN id(n)", {})[0]
    assert find_cypher_25_problems(database, "CREATE (a {x: 1}), (b {x: a.x})", {})


def test_library_queries_have_no_deprecations(database):
    for query in queries.load_library().values():
        assert find_cypher_25_problems(database, query.cypher, query.defaults) == [], query.name


def test_clean_copy_statements_have_no_deprecations(database):
    assert CLEAN_COPY_STATEMENTS
    for cypher in CLEAN_COPY_STATEMENTS:
        assert find_cypher_25_problems(database, cypher, {}) == [], cypher


def test_docker_has_pinned_version_and_privacy_settings():
    compose = (Path(__file__).parents[2] / "docker" / "compose.yaml").read_text()
    (version,) = [jar.version for jar in jars.read_lock_file() if (jar.group, jar.name) == ("org.neo4j", "neo4j")]
    assert f"image: neo4j:{version}\n" in compose
    config = jars.LOCK_FILE.with_name("neo4j.conf").read_text()
    settings = re.findall(r"^(\S*(?:fleet|usage|telemetry|language|csv|blocklist)\S*)=(.+)$", config, re.MULTILINE)
    assert len(settings) == 8
    for name, value in settings:
        variable = "NEO4J_" + name.replace("_", "__").replace(".", "_")
        assert f"{variable}: {value}\n" in compose.replace('"', "")
