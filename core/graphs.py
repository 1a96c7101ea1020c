"""Connected components."""

from collections import defaultdict
from collections.abc import Iterable


def connect(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Group the numbers below ``count`` that any chain of pairs joins. Groups and members keep their order."""
    parents = list(range(count))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for one, other in pairs:
        parents[root(one)] = root(other)
    groups: dict[int, list[int]] = defaultdict(list)
    for index in range(count):
        groups[root(index)].append(index)
    return list(groups.values())
