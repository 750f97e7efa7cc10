"""Workflows on a stored study: metadata, withdrawals, links, cameras and pooled tables."""
