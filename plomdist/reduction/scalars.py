"""The rules that a table's rows all obey, and free variables from which such rows are built."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.errors import PlomError
from plomdist.reduction.domains import Domain, find_domain, presses_on_zero
from plomdist.reduction.orders import Order, find_orders, put_in_order
from plomdist.reduction.relations import Derivation, Relation, Shares, find_constant_sum, find_relation, rounding_errors

_FEWEST_ROWS = 12
_MOST_ROWS = 2000  # on which relations are sought; all rows must then obey them


@dataclass(frozen=True)
class Declared:
    """What the user said of k columns, which go by their places in the table."""

    low: Array
    high: Array
    guess_sign: Array  # a mask
    continuous: Array  # a mask
    unordered: Array  # a mask of the categories
    inputs: Array | None  # None: to be found
    orders: list[tuple[int, int]] | None  # pairs (lesser, greater); None: to be found
    guess_order: Array  # a mask

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity, so an open end is None."""
        saved = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in vars(self).items()}
        return saved | {name: [end if np.isfinite(end) else None for end in saved[name]] for name in ("low", "high")}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Declared":
        low, high = (np.array(saved.get(name, []), float) for name in ("low", "high"))
        masks = {
            name: np.array(saved.get(name, []), bool)
            for name in ("guess_sign", "continuous", "unordered", "guess_order")
        }
        inputs, orders = saved.get("inputs"), saved.get("orders")
        return cls(
            np.where(np.isnan(low), -np.inf, low),
            np.where(np.isnan(high), np.inf, high),
            inputs=None if inputs is None else np.array(inputs, np.int64),
            orders=None if orders is None else [(lesser, greater) for lesser, greater in orders],
            **masks,
        )

    def check_orders(self, table: Array, names: list[str]) -> None:
        for lesser, greater in self.orders or []:
            for row in np.flatnonzero(table[:, lesser] > table[:, greater])[:1]:
                raise PlomError(
                    f"{names[lesser]} exceeds {names[greater]} in row {row} (counting from 0), against the declared "
                    "order. Correct the row, or the order."
                )

    def without_guesses(self, places: Array) -> "Declared":
        others = ~np.isin(np.arange(len(self.low)), places)
        return replace(self, guess_sign=self.guess_sign & others, guess_order=self.guess_order & others)


@dataclass(frozen=True)
class Scalars:
    """A map between a table (N, k) and its free variables (N, len(free)).

    A one-hot group is one variable, in its second member's place. Shares are the odds of breaking a stick,
    which keeps their signs. Any other relation derives its first member.
    """

    domains: list[Domain]  # of the table's columns
    free: Array  # the columns that stand for the variables
    one_hot: list[Relation] = field(default_factory=list)
    shares: list[Shares] = field(default_factory=list)
    derived: list[Relation] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    guessed: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # columns whose sign was inferred

    @property
    def relations(self) -> list[Relation]:
        return [*self.one_hot, *self.shares, *self.derived]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """Of the orders: (lesser, greater)."""
        return [(order.lesser, order.greater) for order in self.orders]

    def variables(self, table: Array) -> Array:
        table = table.copy()
        for group in self.one_hot:
            table[:, group.members[1]] = table[:, group.members].argmax(axis=1)
        for group in self.shares:
            table[:, group.members[1:]] = group.odds(table)
        return table[:, self.free]

    def columns_of(self, free: Array) -> Array:
        """The columns that these of `free` stand for."""
        groups = [group.members for group in [*self.one_hot, *self.shares] if np.isin(group.members[1:], free).any()]
        whole = [members for members in groups if np.isin(np.intersect1d(members, self.free), free).all()]
        return np.unique(np.concatenate([free, *whole]))

    def variable_domains(self, variables: Array) -> list[Domain]:
        domains = list(self.domains)
        for group in self.one_hot:
            domains[group.members[1]] = Domain(levels=np.arange(len(group.members), dtype=float), unordered=True)
        for group in self.shares:
            for member in group.members[1:]:
                odds = variables[:, np.searchsorted(self.free, member)]
                domains[member] = find_domain(odds, 0, group.certain if group.certain in odds else np.inf, True)
        return [domains[column] for column in self.free]

    def table(self, variables: Array) -> tuple[Array, Array]:
        """The rows that these variables give, and a mask of those that obey every rule."""
        table = np.empty((len(variables), len(self.domains)), order="F")
        table[:, self.free] = variables
        for column in np.setdiff1d(np.arange(len(self.domains)), self.free):
            table[:, column] = self.domains[column].levels[:1].sum()  # a constant; others are set below
        for group in self.one_hot:
            table[:, group.members] = table[:, group.members[1:2]] == np.arange(len(group.members))
        for group in self.shares:
            own = [self.domains[member] for member in group.members]
            piles = [(max(d.low, 0) * (d.low in d.atoms), d.high if d.high in d.atoms else np.inf) for d in own]
            table[:, group.members] = group.shares(table[:, group.members[1:]], np.array(piles).T)
        for relation in reversed(self.derived):
            values = relation.derive(table)
            table[:, relation.members[0]] = np.rint(values) if self.domains[relation.members[0]].whole else values
        put_in_order(table, self.orders)
        possible = np.ones(len(table), bool)
        for order in self.orders:
            possible &= order.holds(table)
        related = {int(member) for relation in [*self.shares, *self.derived] for member in relation.members}
        for column in related.union(*(order.movers for order in self.orders)):
            possible &= self.domains[column].holds(table[:, column])
        return table, possible

    def notes(self, names: list[str]) -> list[str]:
        discrete = [names[i] for i, domain in enumerate(self.domains) if len(domain.levels) != 1 and _steps(domain)]
        lists = {
            "Discrete columns, which keep their kind of values (--continuous to prevent that)": discrete,
            "Guessed to keep their sign (--bounds NAME=: to prevent that)": [names[i] for i in self.guessed],
            "Exact relations, which the samples keep": [relation.describe(names) for relation in self.relations],
            "Kept in order (--order to change that)": [f"{names[i]} <= {names[j]}" for i, j in self.pairs],
        }
        return [f"{heading}: {some_of(entries)}." for heading, entries in lists.items() if entries]


def _steps(domain: Domain) -> bool:
    return (domain.whole or bool(len(domain.levels))) and not domain.unordered


def some_of(entries: list[str], count: int = 0) -> str:
    """The first few of `entries`, or of `count` in all."""
    more = max(count, len(entries)) - len(entries[:12])
    return ", ".join(entries[:12]) + (f" and {more:,} more" if more else "")


def find_scalars(table: Array, declared: Declared) -> Scalars:
    positive = declared.guess_sign & presses_on_zero(table)
    negative = declared.guess_sign & presses_on_zero(-table)
    low, high = np.where(positive, 0, declared.low), np.where(negative, 0, declared.high)
    domains = [
        Domain(levels=np.unique(values), unordered=True) if unordered else find_domain(values, least, most, continuous)
        for values, unordered, continuous, least, most in zip(
            table.T, declared.unordered, declared.continuous, low, high, strict=True
        )
    ]
    has_no_levels = np.array([not len(domain.levels) for domain in domains], bool)
    scalars = _with_relations(table, domains, declared)
    usable = np.array([len(each.levels) != 1 and not each.unordered for each in domains], bool) & declared.guess_order
    pairs = find_orders(table, usable) if declared.orders is None else declared.orders
    orders = [Order.of(pair, table, scalars.domains, scalars.relations) for pair in pairs]
    guessed = np.flatnonzero((positive | negative) & has_no_levels)
    return replace(scalars, orders=orders, guessed=guessed)


def _with_relations(table: Array, domains: list[Domain], declared: Declared) -> Scalars:
    varying = [column for column, domain in enumerate(domains) if len(domain.levels) != 1]
    sizes = np.maximum(abs(table).max(axis=0), 1e-300)
    usable = [column for column in varying if not domains[column].unordered and 1e-100 < sizes[column] < 1e100]
    some = table[:: 1 + len(table) // _MOST_ROWS]
    errors, inputs = rounding_errors(some), set(() if declared.inputs is None else declared.inputs.tolist())
    scalars, free, grouped = Scalars(list(domains), np.array(varying, np.int64)), list[int](), set[int]()
    total = find_constant_sum(np.where(np.isin(np.arange(len(domains)), usable), some, 0), errors)
    terms = total.members.tolist() if total and len(some) >= _FEWEST_ROWS else []
    for column in sorted(usable, key=lambda at: (at not in terms, at not in inputs, not len(domains[at].levels))):
        if column in terms:
            relation = total if set(terms) == {*free, column} else None
        else:
            relation = find_relation(some, column, free, errors) if np.ptp(some[:, column]) else None
        free += [column] if np.ptp(some[:, column]) else []
        if relation is None or not _holds_everywhere(relation, table, some):
            continue
        values, apart = table[:, relation.members], not grouped & set(relation.members.tolist())
        are_shares = apart and relation.is_of_shares and values.min() >= 0
        largest = int(((values.min(axis=0) + 1e-3 * values.mean(axis=0)) * relation.coefficients).argmax())
        if are_shares and np.isin(values, (0, 1)).all() and relation.constant == 1:
            scalars.one_hot.append(relation)
        elif are_shares and not any(_steps(domains[i]) for i in relation.members):
            relation = relation.led_by(largest)
            scalars.shares.append(Shares.of(relation, table))
        else:
            relation = relation.led_by(_most_dependent(relation, values, domains, grouped | inputs))
            lead = relation.members[0]
            own = domains[lead]
            scalars.derived.append(Derivation.of(relation, table, own))
            low, high = own.levels[[0, -1]] if len(own.levels) else (own.low, own.high)
            scalars.domains[lead] = Domain(low, high, whole=own.whole)
        grouped = {int(member) for group in [*scalars.one_hot, *scalars.shares] for member in group.members}
        free.remove(relation.members[0])
    unused = [int(member) for group in scalars.one_hot for member in group.members[2:]]
    leads = [int(relation.members[0]) for relation in scalars.relations]
    return replace(scalars, free=np.setdiff1d(scalars.free, unused + leads))


def _holds_everywhere(relation: Relation, table: Array, some: Array) -> bool:
    worst, typical = (abs(relation.derive(rows) - rows[:, relation.members[0]]).max() for rows in (table, some))
    return bool(worst <= 10 * typical)


def _most_dependent(relation: Relation, values: Array, domains: list[Domain], spared: set[int]) -> int:
    """The place of the member to derive: an output correlates with all its inputs, and they hardly with each other."""
    terms = abs(relation.coefficients) * values.std(axis=0)
    merit = (np.corrcoef(values.T) ** 2).sum(axis=0) + 1e-6 * (np.arange(len(terms)) == 0)
    merit += 100 * np.array([domains[member].is_continuous for member in relation.members]) + 50 * (
        terms > terms.max() / 10
    )
    allowed = [place == 0 or member not in spared for place, member in enumerate(relation.members)]
    return int(np.where(allowed, merit, -1).argmax())
