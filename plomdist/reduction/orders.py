"""Pairs of columns of which one never exceeds the other."""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction.domains import Domain, presses_on_zero
from plomdist.reduction.relations import Relation

_COMPARABLE = 4  # a ratio of spreads


@dataclass(frozen=True)
class Order:
    """table[:, lesser] <= table[:, greater]. In a row that breaks it, the `movers` take new values."""

    lesser: int
    greater: int
    is_strict: bool  # no training row has a tie
    movers: tuple[int, ...]  # both columns, one, or none if neither is free to move

    @classmethod
    def of(cls, pair: tuple[int, int], table: Array, domains: list[Domain], relations: list[Relation]) -> "Order":
        first, second = pair
        is_strict = bool((table[:, first] < table[:, second]).all())
        spreads = {column: table[:, column].std() for column in sorted(pair, reverse=True)}
        are_comparable = max(spreads.values()) < _COMPARABLE * min(spreads.values())
        related = {int(member) for relation in relations for member in relation.members}
        free = [at for at in spreads if at not in related and not domains[at].whole and not len(domains[at].levels)]
        if free and not (is_strict and are_comparable and len(free) == 2):
            # Outputs tend to come later than their inputs; and a wide column hardly notices a narrow one's values.
            return cls(*pair, is_strict, (free[0] if are_comparable else max(free, key=spreads.__getitem__),))
        weights = [each.coefficients @ (1.0 * (each.members == first) - (each.members == second)) for each in relations]
        one, other = domains[first], domains[second]
        are_alike = one.whole == other.whole and np.array_equal(one.levels, other.levels) and not any(weights)
        return cls(*pair, is_strict, pair if are_alike else ())

    def holds(self, table: Array) -> Array:
        return (np.less if self.is_strict else np.less_equal)(table[:, self.lesser], table[:, self.greater])

    def restore(self, table: Array) -> bool:
        """In place: exchange the values; or reflect one in the other; or tie them, if the training rows have ties."""
        rows = np.flatnonzero(table[:, self.lesser] > table[:, self.greater])[:, None]
        values = table[rows, self.movers]
        others = table[rows, [self.lesser + self.greater - column for column in self.movers]]
        table[rows, self.movers] = 2 * others - values if self.is_strict and len(self.movers) == 1 else others
        return bool(values.size)


def put_in_order(table: Array, orders: list[Order]) -> None:
    movable = [order for order in orders if order.movers]
    for _ in movable:
        if not sum(order.restore(table) for order in movable):
            break


def find_orders(table: Array, usable: Array) -> list[tuple[int, int]]:
    """Pairs of `usable` columns that are in order in every row although their ranges overlap.

    Those that follow from others are left out.
    """
    count, width = table.shape
    ordered, below = np.sort(table, axis=0), np.zeros((width, width), bool)
    for lesser in np.flatnonzero(usable):
        for greater in np.flatnonzero(usable & (table[:50, [lesser]] <= table[:50]).all(axis=0)):
            crossings = np.searchsorted(ordered[:, greater], table[:, lesser]).sum() / count  # if rows were shuffled
            gaps = table[:, [greater]] - table[:, [lesser]]
            below[lesser, greater] = crossings > max(8, 0.02 * count) and presses_on_zero(gaps)[0]
    return [(int(i), int(j)) for i, j in np.argwhere(below & ~(below @ below))]
