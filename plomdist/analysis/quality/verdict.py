"""The verdict on a run, and its forms as text, JSON and HTML."""

from collections.abc import Iterator
from functools import cached_property
from textwrap import TextWrapper
from typing import Any

from plomdist.analysis.quality.figures import Figures
from plomdist.analysis.quality.findings import Finding, findings_of, outputs_are_checked, percent, pull_text
from plomdist.results.markup import alarms, card, paragraphs, table

Reading = tuple[str, str, str]  # a name, a value, and how to read it

_NOT_CHECKED = "not checked"
_HEADLINES = {
    "sound": "These checks found no fault. They do not validate the samples: only new runs can.",
    "unchecked": "No fault found, but some checks could not be made. The samples are not validated.",
    "caution": "Use with care: read the cautions first.",
    "failure": "DO NOT USE these samples as they are.",
}
_JSON_FIGURES = (
    "separation",
    "failed_shares",
    "quantile_gap",
    "std_ratio",
    "correlation_gap",
    "outside_share",
    "concentration",
    "nearest_distance",
    "training_spacing",
    "own_row_share",
    "copy_share",
    "distinct_share",
    "effective_sample_size",
    "r_hat",
    "r_hat_limit",
)


class Quality(Figures):
    """Whether to trust a run: a `verdict`, the `findings` behind it, and the figures behind those.

    Print it for a summary. docs/diagnostics.md says how to read each figure. One that does not apply is None.
    """

    CAVEAT = (
        "Samples carry no more information than the training rows, "
        "and they are not anonymous: a saved result also holds the training rows."
    )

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
        unchecked = any(finding.topic == "unchecked" for finding in self.findings)
        return _HEADLINES["unchecked" if unchecked and self.verdict == "sound" else self.verdict]

    @property
    def readings(self) -> list[Reading]:
        """Each figure in words: its name, its value, and how to read it."""
        return [*_held_out(self), *_likeness(self), *_chains(self)]

    def to_json(self) -> dict[str, Any]:
        """All but the tables and arrays."""
        figures: dict[str, Any] = {name: getattr(self, name) for name in _JSON_FIGURES}
        return {
            "verdict": self.verdict,
            "findings": [finding._asdict() for finding in self.findings],
            "columns_examined": len(self.columns),
            **{name: value._asdict() if hasattr(value, "_asdict") else value for name, value in figures.items()},
            "mean_shift": self.diagnostics.mean_shift,
            "spread_ratios": self.diagnostics.spread_ratios,
            "caveat": self.CAVEAT,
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
        return card(self.headline, *findings, table(self.readings), paragraphs(self.CAVEAT))


def _held_out(figures: Figures) -> Iterator[Reading]:
    told = figures.separation
    yield (
        "Told from held-out rows",
        f"AUC {told.auc:.2f} ± {told.error:.2f}, on {told.held_out_rows:,} rows" if told else _NOT_CHECKED,
        "Unconstrained samples of the law, refitted without those rows: 0.5 if they look alike, 1 if never.",
    )
    learned, held_out = (percent(figures.residuals[source].median()) for source in ("learned", "held_out"))
    yield (
        "Outputs against inputs",
        f"off by {learned} (held-out rows: {held_out})" if outputs_are_checked(figures) else _NOT_CHECKED,
        "The median residual from a regression, in an output's standard deviations. Errors smaller than the "
        "held-out rows' cannot be seen.",
    )
    yield (
        "Nearest training row",
        f"{figures.nearest_distance:.2g} away (held-out rows: {figures.training_spacing:.2g})",
        "Medians, in standard deviations. Much nearer are copies; much farther is blur, or extrapolation.",
    )


def _likeness(figures: Figures) -> Iterator[Reading]:
    def ideally(value: int) -> str:
        return "Constraints move it." if figures.diagnostics.constraints else f"It should be near {value}."

    if len(figures.columns) < figures.n_columns:
        yield "Columns examined", f"{len(figures.columns):,} of {figures.n_columns:,}", "The verdict is of these."
    if shares := figures.failed_shares:
        value = f"{percent(shares.learned)} (runs: {percent(shares.data)})"
        yield "Samples that fail", value, "The other figures are of the samples, and the runs, that do not."
    if gap := figures.quantile_gap:
        meaning = f"The greatest gap between a column's learned distribution function and the data's. {ideally(0)}"
        yield "Gap in quantiles", f"{gap.median:.3f} (at most {gap.most:.3f})", meaning
    if spread := figures.std_ratio:
        meaning = f"A column's learned standard deviation over the data's. {ideally(1)}"
        yield "Spread against the data", f"{spread.median:.2f} (from {spread.least:.2f} to {spread.most:.2f})", meaning
    if gap := figures.correlation_gap:
        meaning = f"From the data's, for a pair of columns. {ideally(0)}"
        yield "Change in correlations", f"{gap.median:.3f} (at most {gap.most:.3f})", meaning
    meaning = f"Of a column's samples, on average. Of new runs, {percent(2 / (figures.n_distinct_rows + 1))} would be."
    yield "Outside the data's range", percent(figures.outside_share or 0), meaning
    if figures.diagnostics.constraints:
        yield "Pull of the constraints", pull_text(figures), "The greater it is, the more the samples extrapolate."


def _chains(figures: Figures) -> Iterator[Reading]:
    if figures.own_row_share is not None:
        meaning = "How far samples stray from their starting rows: 0 for copies, 2 for unrelated draws."
        yield "Concentration d²", f"{figures.concentration:.3g}", meaning
    yield (
        "Effective sample size",
        f"{figures.effective_sample_size:,.0f} of {figures.n_samples:,}, for Monte Carlo error only",
        f"It is no measure of information: that is still what the {figures.n_training_rows:,} training rows hold.",
    )
    if figures.r_hat:
        meaning = "It is near 1 when each quarter of the samples follows the same law."
        yield "Agreement of chains, R-hat", f"{figures.r_hat:.3f} (limit {figures.r_hat_limit:.2f})", meaning
