"""Group items by a key."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable


def group_by[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return `items` grouped by the value of `key`. Groups and their items keep their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
