"""The figures in words."""

from collections.abc import Iterator

from plomdist.analysis.quality.figures import Figures

Reading = tuple[str, str, str]  # a name, a value, and how to read it

_NOT_CHECKED = "not checked"
_UNPREDICTABLE = 0.5  # a median residual; an output that is independent of its inputs leaves 0.67


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def pull_text(figures: Figures) -> str:
    spread = figures.std_ratio
    spreads = f", spreads {spread.least:.2f} to {spread.most:.2f} times the data's" if spread else ""
    return f"means moved by up to {abs(figures.columns['shift']).max():.2g} standard deviations{spreads}"


def not_checked(figures: Figures) -> Iterator[tuple[str, str]]:
    """The held-out checks that have no power here, each with the reason."""
    if not figures.separation:
        why = f"{figures.n_distinct_rows:,} distinct rows are too few to hold some out of these data"
        yield "whether samples can be told from held-out rows", why
    if not _predictable(figures):
        why = "the rows do not predict them" if figures.columns["input"].any() else "no inputs are known"
        yield "whether outputs agree with inputs", why


def _predictable(figures: Figures) -> bool:
    return bool((figures.residuals["held_out"] < _UNPREDICTABLE).any())


def readings_of(figures: Figures) -> list[Reading]:
    return [*_held_out(figures), *_likeness(figures), *_chains(figures)]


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
        f"off by {learned} (held-out rows: {held_out})" if _predictable(figures) else _NOT_CHECKED,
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
