"""Marks the tests that check a catalogued column against a known answer."""


def covers_columns(table, *names):
    """Mark a test that would fail if any of the columns `names` of `table` were wrong. Marks may be stacked."""

    def mark_test(test):
        test.covered_columns = getattr(test, "covered_columns", set()) | {f"{table}.{name}" for name in names}
        return test

    return mark_test
