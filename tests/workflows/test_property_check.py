import pytest

from retigraph import queries
from retigraph.workflows.property_check import describe_absent_properties


@pytest.mark.parametrize(
    ("cypher", "expected"),
    [
        ("MATCH (s:Segment {dataset: 'x'}) RETURN s", "Segment nodes have no property `dataset`"),
        ("MATCH (:Junction {kind: 'end', image: $name}) RETURN 1", "Junction nodes have no property `image`"),
        ("MATCH (t:Tree) RETURN avg(t.avr)", "Tree nodes have no property `avr`, so it is null; it is on Image"),
        ("MATCH (t:Tree WHERE t.age > 60) RETURN t", "Tree nodes have no property `age`"),
        ("MATCH (s:Segment) RETURN s.width_um", "multiply `width_px` by Image.um_per_px"),
        ("MATCH (i:Image) RETURN i.confidence", "it is on Tree"),
    ],
)
def test_property_of_another_label_is_reported(cypher, expected):
    (message,) = describe_absent_properties(cypher, ["age"])
    assert expected in message


@pytest.mark.parametrize(
    "cypher",
    [
        "MATCH (t:Tree {dataset: 'x'})<-[:HAS_TREE]-(i:Image) RETURN t.label, i.age, i.avr",
        "MATCH (s:Segment) RETURN 's.dataset' // s.avr",
        "MATCH (n:Segment|Tree) RETURN n.dataset",
        "MATCH (n:Segment) WITH head([(i)-->(n) | i]) AS n RETURN n.dataset",
        "MATCH (s:Segment) RETURN s.added_by_the_user",
        "MATCH (s:Segment) RETURN s.id UNION MATCH (s:Subject) RETURN s.dataset",
    ],
)
def test_valid_or_ambiguous_use_is_not_reported(cypher):
    assert describe_absent_properties(cypher, ["age"]) == []


@pytest.mark.parametrize("name", queries.load_library())
def test_library_query_is_not_reported(name):
    assert describe_absent_properties(queries.load_library()[name].cypher, []) == []


def test_store_query_warns(store):
    with pytest.warns(UserWarning, match="Segment nodes have no property `dataset`"):
        assert store.query("MATCH (s:Segment {dataset: 'x'}) RETURN s").empty
