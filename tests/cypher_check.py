"""A pytest plugin that fails any test whose Cypher is invalid or deprecated in Cypher 25.

The private server runs our statements as Cypher 5, as an external 5.26 server does, but a newer external server may
default to Cypher 25. So each distinct statement that `Database.transact` runs is also compiled once as Cypher 25.
"""

import neo4j
import pytest

from retigraph.store.database import Database

checked_statements = set()
problems = []


def find_cypher_25_problems(database, cypher, parameters):
    """Return the error or deprecation notices from compiling `cypher`; none on a server that predates Cypher 25."""
    with database.driver.session(database=database.address.database) as session:
        if database.driver.get_server_info().agent.startswith("Neo4j/5."):
            return []
        try:
            summary = session.run(f"CYPHER 25 EXPLAIN {cypher}", parameters).consume()
        except neo4j.exceptions.CypherSyntaxError as error:
            return [error.message]
    deprecation = neo4j.NotificationClassification.DEPRECATION
    return [status.status_description for status in summary.gql_status_objects if status.classification == deprecation]


@pytest.fixture(scope="session", autouse=True)
def _record_statements():
    transact = Database.transact

    def transact_and_check(database, function, write=True):
        new_statements = {}

        def call_with_recording(run):
            def record_and_run(cypher, /, **parameters):
                if cypher not in checked_statements:
                    new_statements[cypher] = parameters
                return run(cypher, **parameters)

            return function(record_and_run)

        result = transact(database, call_with_recording, write)
        checked_statements.update(new_statements)
        for cypher, parameters in new_statements.items():
            problems.extend(f"{text}\n{cypher}" for text in find_cypher_25_problems(database, cypher, parameters))
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "transact", transact_and_check)
        yield


@pytest.fixture(autouse=True)
def _fail_on_cypher_problems():
    yield
    report = "\n\n".join(problems)
    problems.clear()
    if report:
        pytest.fail(f"not valid, current Cypher 25:\n{report}", pytrace=False)
