"""Checks that segments ended up in one tree, or in different trees. Each error describes the actual result."""

from retigraph.analysis.corrections.context import CorrectionContext
from retigraph.analysis.corrections.validation import SegmentError


def validate_labels_agree(context: CorrectionContext, first: int, second: int) -> None:
    """Raise SegmentError if a grader gave different labels to the trees of segments `first` and `second`."""
    trees = [context.get_row("trees", context.tree_ids[segment]) for segment in (first, second)]
    if all(tree["corrected"] for tree in trees) and trees[0]["label"] != trees[1]["label"]:
        raise SegmentError(
            f"a grader labelled {{0}} {trees[0]['label']} and {{1}} {trees[1]['label']}: "
            "give the branch its label first",
            first,
            second,
        )


def validate_same_tree(result: CorrectionContext, first: int, second: int) -> None:
    """Raise SegmentError unless segments `first` and `second` are in one tree of `result`."""
    if result.tree_ids[first] == result.tree_ids[second]:
        return
    roots = [result.get_proximal_junction(result.trace_to_root(segment)[-1]) for segment in (first, second)]
    positions = [result.describe_position(result.graph.junctions[root]) for root in roots]
    if roots[0] == roots[1]:
        cause = f"both start {positions[0]}, where no segment feeds them: group them with the trunk that does"
    else:
        cause = (
            f"a tree has one root, and theirs are {positions[0]} and {positions[1]}: "
            "detach one from its root first, or give both one label"
        )
    raise SegmentError(f"{{0}} and {{1}} cannot be one tree, because {cause}", first, second)


def validate_different_trees(result: CorrectionContext, first: int, second: int, junction: int) -> None:
    """Raise SegmentError if segments `first` and `second`, just separated at `junction`, are in one tree."""
    if result.tree_ids[first] != result.tree_ids[second]:
        return
    # The tree's path between the two consists of the proximal junctions of their ancestors that are not common.
    path = set(result.trace_to_root(first)) ^ set(result.trace_to_root(second))
    others = {result.get_proximal_junction(segment) for segment in path} - {junction}
    junctions_xy = result.graph.junctions
    nearest = min(others, key=lambda other: abs(junctions_xy[other] - junctions_xy[junction]), default=junction)
    raise SegmentError(
        f"{{0}} and {{1}} would stay in one tree, because they are also connected through junction {nearest} "
        f"({result.describe_position(junctions_xy[nearest])}): regroup that one, or relabel the branch",
        first,
        second,
    )
