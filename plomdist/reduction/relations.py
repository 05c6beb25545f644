"""Exact linear relations between a table's columns, found in the user's units."""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction.domains import Domain

_SPARE_ROWS = 10
_LOOSEST = 0.02  # of the largest term's spread, however coarsely the data were rounded
_GAP = 30  # between the relation's residual and that of any fewer columns


@dataclass(frozen=True)
class Relation:
    """table[:, members] @ coefficients = constant. The first member has the coefficient 1, and is derived."""

    members: Array
    coefficients: Array
    constant: float

    @property
    def is_of_shares(self) -> bool:
        return bool((self.coefficients > 0).all() and self.constant > 0)

    def derive(self, table: Array) -> Array:
        return self.constant - table[:, self.members[1:]] @ self.coefficients[1:]

    def led_by(self, place: int) -> "Relation":
        order = np.r_[place, np.delete(np.arange(len(self.members)), place)]
        lead = self.coefficients[place]
        return Relation(self.members[order], self.coefficients[order] / lead, self.constant / lead)

    def describe(self, names: list[str]) -> str:
        terms = [
            f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.6g} '}{names[member]}"
            for member, weight in sorted(zip(self.members, self.coefficients, strict=True))
        ]
        shown = terms if len(terms) <= 8 else [*terms[:3], "...", terms[-1]]
        return f"{' '.join(shown).removeprefix('+ ')} = {self.constant + 0.0:.6g}"


@dataclass(frozen=True)
class Shares(Relation):
    """Terms that are never negative. Each later member takes a piece of what is left, and the first gets the rest."""

    certain: float  # the odds that stand for taking all that is left

    @classmethod
    def of(cls, relation: Relation, table: Array) -> "Shares":
        """The smallest terms break off first, while what is left hardly varies."""
        order = np.r_[0, 1 + np.argsort((table[:, relation.members].mean(axis=0) * relation.coefficients)[1:])]
        relation = Relation(relation.members[order], relation.coefficients[order], relation.constant)
        odds = cls(**vars(relation), certain=np.inf).odds(table)
        certain = np.inf if np.isfinite(odds).all() else 2 * odds[np.isfinite(odds)].max(initial=1)
        return cls(**vars(relation), certain=certain)

    def odds(self, table: Array) -> Array:
        """(rows, members − 1): each later member's piece, over what it leaves."""
        terms = np.roll(table[:, self.members] * self.coefficients, -1, axis=1)
        pieces, left = terms[:, :-1], np.cumsum(terms[:, ::-1], axis=1)[:, -2::-1]
        return np.divide(pieces, left, out=np.where(pieces > 0, self.certain, 0), where=left > 0)

    def shares(self, odds: Array, limits: Array) -> Array:
        """(rows, members), the inverse of `odds`. What lies beyond the (2, members) `limits` is shared out."""
        leaves = np.where(odds < self.certain, 1 / (1 + odds), 0)
        left = np.cumprod(np.column_stack([np.full(len(odds), self.constant), leaves]), axis=1)
        pieces = left[:, :-1] * np.where(odds < self.certain, odds * leaves, 1)
        terms = np.column_stack([left[:, -1], pieces])
        if (limits != [[0], [np.inf]]).any():
            low, high = limits * self.coefficients
            terms = np.clip(terms, low, high)
            lacking = self.constant - terms.sum(axis=1, keepdims=True)
            room = np.where(lacking > 0, np.minimum(terms, high - terms), terms - low)
            terms += room * lacking / np.maximum(room.sum(axis=1, keepdims=True), 1e-200)
        return terms / self.coefficients


@dataclass(frozen=True)
class Derivation(Relation):
    """A relation whose first member keeps its bounds and its repeated values, which rounding errors would miss."""

    marks: Array  # those values, sorted
    slack: float  # the rows' own greatest departure from the relation

    @classmethod
    def of(cls, relation: Relation, table: Array, domain: Domain) -> "Derivation":
        values = table[:, relation.members[0]]
        marks = np.unique(np.r_[domain.low, domain.high, [] if domain.is_continuous else values])
        slack = 2 * abs(relation.derive(table) - values).max() + 1e-14 * abs(values).max()
        return cls(**vars(relation), marks=marks, slack=slack)

    def derive(self, table: Array) -> Array:
        values = super().derive(table)
        above = np.searchsorted(self.marks, values).clip(1, len(self.marks) - 1)
        nearest = self.marks[above - (values - self.marks[above - 1] < self.marks[above] - values)]
        return np.where(abs(values - nearest) <= self.slack, nearest, values)


def rounding_errors(table: Array) -> Array:
    """(k,) rms error of each column, judging by the digits that its values have."""
    errors = np.empty(table.shape[1])
    for place, column in enumerate(table[:500].T):
        values = column[abs(column) > 1e-200]
        decades = 10.0 ** np.floor(np.log10(abs(values)))
        steps = [np.full(len(values), 10.0**-digits) for digits in range(1, 11)]
        steps += [decades * 10.0**-digits for digits in range(2, 11)]
        fitting = [step for step in steps if (abs(values / step - np.rint(values / step)) < 1e-4).all()]
        fitting = [step for step in fitting if len(values) and step.mean() < abs(values).max()]
        with np.errstate(over="ignore"):
            single = (values.astype(np.float32) == values).all()
        sizes = [np.sqrt((step**2).mean() / 12) for step in fitting]
        floor = abs(column).max() * (1e-7 if single else 1e-14)
        is_coarse = len(np.unique(column)) <= min(len(column) / 4, 1 / _LOOSEST)  # levels, which are not rounded
        errors[place] = max([floor, *([] if is_coarse else sizes)])
        if (values == np.rint(values)).all():
            errors[place] = abs(column).max() * 1e-14
    return errors


def find_constant_sum(table: Array, errors: Array) -> Relation | None:
    """The longest run of neighbouring columns that are never negative and have a constant sum.

    Least squares would miss the terms that are smaller than the others' rounding, as a flame's trace species are.
    """
    sums = np.pad(np.where(table.min(axis=0) >= 0, table, 0)[:_SPARE_ROWS].cumsum(axis=1), ((0, 0), (1, 0)))
    is_near = np.ptp(sums[:, None] - sums[:, :, None], axis=0) <= _LOOSEST * (sums[0] - sums[0, :, None])
    for start, stop in sorted(np.argwhere(np.triu(is_near, 3)), key=lambda run: run[0] - run[1]):
        terms, allowed = table[:, start:stop], 2 * float(np.linalg.norm(errors[start:stop]))
        spreads = terms.std(axis=0)
        if terms.min() >= 0 and terms.sum(axis=1).std() <= min(allowed, spreads.max() / _GAP**2):
            return _tidy(table, np.arange(start, stop)[spreads > 0], np.ones((spreads > 0).sum()), allowed)
    return None


def find_relation(table: Array, column: int, others: list[int], errors: Array) -> Relation | None:
    """The relation that gives `column` from the fewest of `others`, if one holds to the data's rounding."""
    if not others or len(table) < len(others) + _SPARE_ROWS:
        return None
    members = np.array([column, *others])
    spreads = table[:, members].std(axis=0)
    scores = (table[:, members] - table[:, members].mean(axis=0)) / spreads
    kept = np.arange(1, len(members))
    while len(kept):
        inverse = np.linalg.pinv(scores[:, kept], 1e-13)
        slopes = inverse @ scores[:, 0]
        residual = max(float((scores[:, 0] - scores[:, kept] @ slopes).std()), 1e-15)
        terms = np.r_[0, kept]
        allowed = 2 * np.linalg.norm(np.r_[1, slopes] * errors[members[terms]] / spreads[terms]) + 1e-13
        if residual > min(allowed, _LOOSEST * max(1, abs(slopes).max())):
            return None
        needed = abs(slopes) / np.linalg.norm(inverse, axis=1) / max(residual, allowed / 4)
        if needed.min() > 4:
            break
        kept = np.delete(kept, needed.argmin())
    else:
        return None
    # The points of a smooth curve depend on one another too, ever more closely: there no one term is decisive.
    if needed.max() < _GAP * len(table) ** 0.5:
        return None
    return _tidy(table, members[terms], np.r_[1, -slopes * spreads[0] / spreads[kept]], allowed * spreads[0])


def _tidy(table: Array, members: Array, coefficients: Array, allowed: float) -> Relation:
    """With round numbers, where they fit as well."""
    values = table[:, members]
    largest = int((abs(coefficients) * values.std(axis=0)).argmax())
    coefficients, allowed = coefficients / coefficients[largest], allowed / abs(coefficients[largest])
    trials = [np.sign(coefficients), *(_round(coefficients, digits) for digits in (1, 2, 4)), coefficients]
    coefficients = next((trial for trial in trials if (values @ trial).std() <= allowed), coefficients)
    mean = np.array([(values @ coefficients).mean()])
    constant = next(c for c in (0 * mean, _round(mean, 1), _round(mean, 4), mean) if abs(c - mean) <= allowed)
    return Relation(members, coefficients, float(constant[0])).led_by(0)


def _round(values: Array, digits: int) -> Array:
    return np.array([float(f"{value:.{digits}g}") for value in values])
