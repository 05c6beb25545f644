"""The order in which tasks' results are added: a binary tree that depends only on the tasks' indices.

A node is a range of tasks. Its length is a power of two that divides its start, unless the last task cuts it short.
"""

import threading
from collections.abc import Iterable

import numpy as np

from plomdist.arrays import Array

Terms = dict[str, Array]


def add(left: Terms, right: Terms) -> Terms:
    return {name: left[name] + right[name] for name in left | right}


def children(node: range) -> tuple[range, range]:
    half = 1 << ((len(node) - 1).bit_length() - 1)
    return node[:half], node[half:]


def parent(node: range, count: int) -> range:
    """The node just above `node`, in the tree of `count` tasks. The root is its own parent."""
    above = range(count)
    while len(above) > 1 and node not in (pair := children(above)):
        above = pair[node.start in pair[1]]
    return above


class PartialSums:
    """Adds two nodes as soon as both are known, so that few are kept. Safe in threads."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.nodes: dict[range, Terms] = {}
        self._lock = threading.Lock()

    def include(self, index: int, terms: Terms) -> None:
        node = range(index, index + 1)
        while len(node) < self.count:
            left, right = children(above := parent(node, self.count))
            with self._lock:
                other = self.nodes.pop(right if node == left else left, None)
                if other is None:
                    self.nodes[node] = terms
                    return
            terms, node = add(terms, other) if node == left else add(other, terms), above
        self.nodes[node] = terms

    def total(self) -> Terms:
        """In fresh, C-ordered arrays: products with them would round differently in another layout."""
        return {name: np.array(value, order="C") for name, value in self.nodes.pop(range(self.count), {}).items()}


def tree_sum(terms: Iterable[Terms], count: int) -> Terms:
    """The sum of `count` terms, which are taken one at a time."""
    sums = PartialSums(count)
    for index, term in enumerate(terms):
        sums.include(index, term)
    return sums.total()
