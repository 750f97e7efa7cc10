"""Subjects, visits and metadata: the rows that users give, and everything that is derived from them."""
