from importlib import import_module
from pathlib import Path

from retigraph.catalogue import TABLES

TESTS = Path(__file__).parent


def list_covered_columns():
    names = (
        ".".join(path.relative_to(TESTS.parent).with_suffix("").parts)
        for path in TESTS.rglob("test_*.py")
        if "covers_columns" in path.read_text(encoding="utf-8")
    )
    tests = (test for module in names for name, test in vars(import_module(module)).items() if name.startswith("test_"))
    return {entry for test in tests for entry in getattr(test, "covered_columns", ())}


def test_every_catalogued_column_has_a_known_answer_test():
    declared = {f"{table}.{measure.name}" for table, measures in TABLES.items() for measure in measures}
    covered = list_covered_columns()
    assert not declared - covered, (
        f"no test is marked with @covers_columns for: {', '.join(sorted(declared - covered))}"
    )
    assert not covered - declared, f"covered, but not in the catalogue: {', '.join(sorted(covered - declared))}"
