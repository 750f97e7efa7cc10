"""Errors that a user can correct. Any other exception is a bug."""


class RetigraphError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class InputError(RetigraphError, ValueError):
    """A photograph, mask, table or option that cannot be used."""


class NotARetinaError(InputError):
    """A readable image that does not show a retina."""


class StoreError(RetigraphError):
    """The database cannot be fetched, started, reached or written."""


class QueryError(RetigraphError):
    """Neo4j refused a query, or could not finish it."""


class ReadOnlyQueryError(QueryError):
    """A query tried to write in a read-only session."""


class QueryTimeoutError(QueryError):
    """A query was stopped at its time limit."""
