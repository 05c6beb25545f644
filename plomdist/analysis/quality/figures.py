"""The samples set against their data, from the result alone, in work that does not grow with its width."""

from dataclasses import dataclass
from functools import cached_property
from textwrap import TextWrapper
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from plomdist.analysis.quality.statistics import (
    chain_series,
    correlations,
    evenly,
    mixing,
    nearest_distances,
    nearest_is_origin,
)
from plomdist.analysis.quality.verdict import CAVEAT, VERDICTS, Finding, findings_of, readings_of
from plomdist.arrays import Array, slices
from plomdist.reduction.basis import Modes
from plomdist.reduction.expansion import rebuild
from plomdist.reduction.pca import scale_in_place, spans
from plomdist.results.diagnostics import Diagnostics
from plomdist.results.markup import alarms, card, paragraphs, table
from plomdist.results.samples import Samples

if TYPE_CHECKING:
    import pandas as pd


_MOST_COLUMNS = 1000
_MOST_BLOCKS = 6  # of the basis, which is read a whole block at a time
_MOST_CORRELATED = 100
_MOST_ROWS = 10_000
_MOST_DISTANCES = 2000
_COPY = 1e-3  # of a column's range, rms: the rebuilt training rows are no more exact
_TILE_NUMBERS = 1 << 21


class Span(NamedTuple):
    """A figure over the columns that vary."""

    least: float
    median: float
    most: float


@dataclass(repr=False, eq=False)
class Quality:
    """Whether to trust a run. docs/diagnostics.md says how to read each figure.

    A figure that the run has too few samples or columns for is None.
    """

    CAVEAT: ClassVar[str] = CAVEAT

    n_samples: int
    n_training_rows: int
    n_columns: int
    n_components: int
    balanced: bool
    diagnostics: Diagnostics
    columns: "pd.DataFrame"  # those examined, by index
    correlations: "pd.DataFrame"  # first, second, data, learned
    distances: Array  # from some samples to their nearest training rows
    spacings: Array  # from some training rows to their nearest others
    own_row_share: float
    copy_share: float | None  # None unless every column is discrete
    effective_sample_size: float | None
    r_hat: float | None
    r_hat_limit: float | None

    @classmethod
    def of(cls, learned: Samples) -> "Quality":
        model, training = learned.model, learned.model.latent_
        indices = _examined_columns(learned)
        modes = model.basis.take(indices)
        # Whole matrices, so that every training row has as many descendants as any other.
        rows = learned.coordinates[: len(training) * max(1, _MOST_ROWS // len(training))]
        columns = _column_table(learned, indices, modes, rows)

        # A stride could keep meeting the descendants of a few training rows.
        picked = np.random.default_rng(0).choice(len(learned), min(len(learned), _MOST_DISTANCES), False)
        points, origins = learned.latent[picked], training[picked % len(training)]
        distances = nearest_distances(points, training)
        spacings = nearest_distances(training[evenly(len(training), _MOST_DISTANCES)], training, distinct=True)

        series = chain_series(learned.latent, len(training), learned.diagnostics.chains)
        mixed = mixing(series, len(training) * model.n_components_)
        return cls(
            n_samples=len(learned),
            n_training_rows=len(training),
            n_columns=learned.shape[1],
            n_components=model.n_components_,
            balanced=model.fitted.recipe.paper.balance,
            diagnostics=learned.diagnostics,
            columns=columns,
            correlations=_correlation_table(learned, indices, modes, rows),
            distances=distances,
            spacings=spacings,
            own_row_share=float(nearest_is_origin(points, origins, distances).mean()),
            copy_share=_copy_share(learned, indices, modes, learned.coordinates.source[picked]),
            effective_sample_size=len(learned) / mixed.correlation_time if mixed else None,
            r_hat=mixed.r_hat if mixed else None,
            r_hat_limit=max(1.1, mixed.r_hat_noise) if mixed else None,
        )

    @property
    def std_ratio(self) -> Span | None:
        """A column's learned standard deviation over the data's."""
        ratios = self.columns["std_ratio"].dropna()
        return Span(*ratios.quantile([0, 0.5, 1]).tolist()) if len(ratios) else None

    @property
    def correlation_gap(self) -> Span | None:
        """How far a pair of columns' learned correlation is from the data's."""
        gaps = abs(self.correlations["learned"] - self.correlations["data"])
        return Span(*gaps.quantile([0, 0.5, 1]).tolist()) if len(gaps) else None

    @property
    def outside_share(self) -> float | None:
        """The share of a column's samples that are beyond the data's range, averaged over the columns."""
        shares = self.columns["outside"].dropna()
        return float(shares.mean()) if len(shares) else None

    @property
    def nearest_distance(self) -> float:
        return float(np.median(self.distances))

    @property
    def training_spacing(self) -> float:
        return float(np.median(self.spacings))

    @property
    def concentration(self) -> float:
        return self.diagnostics.concentration

    @property
    def targets(self) -> "pd.DataFrame":
        return self.diagnostics.targets

    @cached_property
    def findings(self) -> list[Finding]:
        """What a user should know, the gravest first."""
        return findings_of(self)

    @property
    def verdict(self) -> str:
        """One of "sound", "caution" and "failure"."""
        levels = {finding.level for finding in self.findings}
        return next((level for level in ("failure", "caution") if level in levels), "sound")

    @property
    def headline(self) -> str:
        """The verdict as a sentence."""
        return VERDICTS[self.verdict]

    @property
    def readings(self) -> list[tuple[str, str, str]]:
        """Each figure in words: its name, its value, and how to read it."""
        return readings_of(self)

    def to_json(self) -> dict[str, Any]:
        """All but the tables and arrays."""
        figures = {name: getattr(self, name) for name in _JSON_FIGURES}
        return {
            "verdict": self.verdict,
            "findings": [finding._asdict() for finding in self.findings],
            "columns_examined": len(self.columns),
            **{name: value._asdict() if isinstance(value, Span) else value for name, value in figures.items()},
            "mean_shift": self.diagnostics.mean_shift,
            "spread_ratios": self.diagnostics.spread_ratios,
            "caveat": CAVEAT,
        }

    def __str__(self) -> str:
        width = max(len(name) for name, _, _ in self.readings)
        wrap = TextWrapper(105, "  ", "    ", break_on_hyphens=False).fill
        return "\n".join(
            [
                self.headline,
                *(wrap(f"{finding.level}: {finding.text}") for finding in self.findings),
                *(f"  {name:{width}}  {value}" for name, value, _ in self.readings),
            ]
        )

    def __repr__(self) -> str:
        return f"<Quality: {self.verdict}, {len(self.findings)} finding(s); print it for the figures>"

    def _repr_html_(self) -> str:
        findings = (
            (alarms if finding.level == "failure" else paragraphs)(f"{finding.level.capitalize()}: {finding.text}")
            for finding in self.findings
        )
        return card(VERDICTS[self.verdict], *findings, table(self.readings), paragraphs(CAVEAT))


_JSON_FIGURES = (
    "std_ratio",
    "correlation_gap",
    "outside_share",
    "concentration",
    "nearest_distance",
    "training_spacing",
    "own_row_share",
    "copy_share",
    "effective_sample_size",
    "r_hat",
    "r_hat_limit",
)


def _examined_columns(learned: Samples) -> Array:
    """All columns; or some of the constrained ones and some of the others, from a few blocks of the basis."""
    width, basis = learned.shape[1], learned.model.basis
    if width <= _MOST_COLUMNS:
        return np.arange(width)
    constrained = learned.diagnostics.constrained_columns
    near = np.concatenate([constrained[group] for group in _few(basis.groups(constrained))])
    chosen = near[evenly(len(near), _MOST_COLUMNS // 2)]
    blocks = np.concatenate([np.arange(part.start, part.stop) for part in _few(slices(width, basis.block))])
    others = np.setdiff1d(blocks, chosen)
    return np.union1d(chosen, others[evenly(len(others), _MOST_COLUMNS - len(chosen))])


def _few(blocks: list[Any]) -> list[Any]:
    return [blocks[place] for place in evenly(len(blocks), _MOST_BLOCKS)]


def _copy_share(learned: Samples, indices: Array, modes: Modes, points: Array) -> float | None:
    """Latent rows never coincide, but discrete columns can round a sample back onto a training row."""
    span = spans(modes.low, modes.high)
    if not np.isin(indices[span > 0], learned.shaping.discrete).all():
        return None
    data = rebuild(learned.model.fitted.coordinates, modes, learned.model.fitted.shaping, indices)
    samples = learned.shaping.apply(modes.expand(points), indices)
    for values in (data, samples):
        scale_in_place(values, modes.low, span)
    return float((nearest_distances(samples, data) < _COPY).mean())


def _column_table(learned: Samples, indices: Array, modes: Modes, rows: Array) -> "pd.DataFrame":
    import pandas as pd

    span = spans(modes.low, modes.high)
    unit = np.where(span > 0, modes.std, np.nan)
    outside, negative = np.zeros((2, len(indices)))
    for part in slices(len(rows), _TILE_NUMBERS // len(indices)):
        values = learned.shaping.apply(modes.expand(rows[part]), indices)
        outside += ((values < modes.low) | (values > modes.high)).sum(axis=0)
        negative += (values < 0).sum(axis=0)
    mean, std = learned._moments(indices)
    figures = {
        "name": learned.model.columns.labels(indices),
        "constrained": np.isin(indices, learned.diagnostics.constrained_columns),
        "discrete": np.isin(indices, learned.shaping.discrete),
        "data_mean": modes.mean,
        "mean": mean,
        "data_std": modes.std,
        "std": std,
        "shift": (mean - modes.mean) / unit,
        "std_ratio": std / unit if len(learned) > 1 else np.nan,
        "std_kept": np.where(
            modes.is_warped | np.isin(indices, learned.shaping.scalars),
            1,
            np.linalg.norm(modes.vectors / unit[:, None], axis=1),
        ),
        "outside": np.where(span > 0, outside / len(rows), np.nan),
        "negative": np.where((span > 0) & (modes.low >= 0), negative / len(rows), np.nan),
    }
    return pd.DataFrame(figures, pd.Index(indices, name="column"))


def _correlation_table(learned: Samples, indices: Array, modes: Modes, rows: Array) -> "pd.DataFrame":
    import pandas as pd

    varying = np.flatnonzero(spans(modes.low, modes.high) > 0)
    places = varying[evenly(len(varying), _MOST_CORRELATED if len(rows) > 2 else 0)]
    indices, modes = indices[places], Modes(*(part[places] for part in modes))
    first, second = np.triu_indices(len(indices), 1)
    names = np.array(learned.model.columns.labels(indices), object)
    data = rebuild(learned.model.fitted.coordinates, modes, learned.model.fitted.shaping, indices)
    samples = learned.shaping.apply(modes.expand(rows), indices)
    return pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "data": correlations(data)[first, second],
            "learned": correlations(samples)[first, second],
        }
    )
