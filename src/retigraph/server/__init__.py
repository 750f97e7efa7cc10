"""Locate the database: a private Neo4j server on a store directory, started on demand, or any server by its URI."""

from retigraph.server.address import Address
from retigraph.server.backups import backup, purge, restore
from retigraph.server.control import Status, get_status, locate, start, stop

__all__ = ["Address", "Status", "backup", "get_status", "locate", "purge", "restore", "start", "stop"]
