"""Check that a server accepts queries."""

from retigraph.core.errors import StoreError
from retigraph.server.address import Address


def verify_connection(address: Address) -> None:
    """Raise StoreError unless the server at `address` accepts the credentials and has the database open."""
    import neo4j

    try:
        with (
            neo4j.GraphDatabase.driver(address.uri, auth=address.auth) as driver,
            driver.session(database=address.database) as session,
        ):
            session.run("RETURN 1").consume()
    except (neo4j.exceptions.Neo4jError, neo4j.exceptions.DriverError, ValueError) as error:
        raise StoreError(f"Cannot use Neo4j at {address.uri}: {error}") from error
