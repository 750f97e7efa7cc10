"""The result type of every method, so that all methods share tree assembly and the measures."""

from collections.abc import Callable
from dataclasses import dataclass

from retigraph.analysis.topology.forest import Forest
from retigraph.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Solution:
    """A method's grouping of arms and its labelling rules.

    The rules are functions of the forest, because a grader's corrections may regroup the arms before trees are built.
    A probability of exactly 0.5 means unknown.
    """

    groups: Ints  # per arm, an id shared by the arms of one vessel at one junction
    classify_trees: Callable[[Forest], Floats]  # returns each tree's artery probability
    segment_chance: Floats  # artery probability per segment; labels those on the disc, which are in no tree
    find_primary_segments: Callable[[Forest], Bools] | None = None  # if the method chooses the primary vessels
    outflow: Floats | None = None  # per arm, the log odds that it leads away from the disc from its junction
