"""The quality figures in words, and the thresholds that turn them into a verdict."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

    from plomdist.analysis.quality.figures import Quality

CAVEAT = (
    "Learned rows are smooth variations of the training rows. They carry no more information than those, "
    "and they are not anonymous: a saved result also holds the training rows."
)
VERDICTS = {
    "sound": "Sound: the checks found nothing against these samples.",
    "caution": "Use with care: read the cautions first.",
    "failure": "DO NOT USE these samples as they are.",
}

_LEVELS = ("failure", "caution", "note")
_SPREAD_TOLERANCE = 0.1
_COLLAPSED = 0.5  # of the data's spread
_CORRELATION_TOLERANCE = 0.1
_FAR_PULL = 3.0  # standard deviations, or times the data's spread
_NARROW_PULL = 0.1
_MUCH_OUTSIDE = 0.1
_MUCH_NEGATIVE = 0.01
_SLOW_MIXING = 4.0  # samples for each effective one
_NEAR_COPY = 0.25  # of the training rows' spacing
_FEW_ROWS = 20
_UNKNOWN = "too few samples to tell"


class Finding(NamedTuple):
    level: str  # "failure", "caution" or "note"
    topic: str  # a stable word, for scripts
    text: str


def findings_of(quality: "Quality") -> list[Finding]:
    checks = (_convergence, _truncation, _likeness, _pull, _range, _chains, _novelty)
    found = [finding for check in checks for finding in check(quality)]
    return sorted(found, key=lambda finding: _LEVELS.index(finding.level))


def _convergence(quality: "Quality") -> Iterator[Finding]:
    diagnostics = quality.diagnostics
    if not diagnostics.converged:
        yield Finding("failure", "convergence", " ".join(["NOT CONVERGED.", *diagnostics.complaints[:6]]))
    elif missed := [part["name"] for part in diagnostics.constraints if part["rms_miss"] > part["tolerance"]]:
        yield Finding(
            "caution",
            "targets",
            f"The law meets its targets, but so few samples miss the tolerance of {', '.join(missed)} by "
            "chance. Ask for 10,000 or more.",
        )
    if quality.n_samples < quality.n_training_rows:
        yield Finding(
            "caution",
            "samples",
            f"The samples descend from only the first {quality.n_samples:,} of the "
            f"{quality.n_training_rows:,} training rows, and may not stand for the rest. Ask for at least as "
            "many samples as rows.",
        )


def _truncation(quality: "Quality") -> Iterator[Finding]:
    kept = quality.columns.sort_values("std_kept").query(f"std_kept < {1 - _SPREAD_TOLERANCE}")
    if len(kept):
        yield Finding(
            "caution",
            "truncation",
            f"The principal components hold only part of the spread of {_named(kept, 'std_kept')}. Lower "
            "--pca-tol (pca_tol=).",
        )


def _likeness(quality: "Quality") -> Iterator[Finding]:
    """Constraints are meant to change spreads and correlations, so only a free run is held to the data's."""
    remedy = "Check these columns in the report before you rely on them."
    if not quality.balanced:
        remedy = "Leave balance on."
        yield Finding("caution", "balance", f"The sampler was not balanced, which shrinks spreads. {remedy}")
    spread = quality.std_ratio
    if quality.diagnostics.constraints or not spread or quality.n_samples < quality.n_training_rows:
        return
    noise = 2 / quality.n_samples**0.5
    columns = quality.columns.assign(off=abs(quality.columns["std_ratio"] - 1))
    off = columns[columns["off"] > _SPREAD_TOLERANCE + noise].sort_values("off", ascending=False)
    if len(off):
        yield Finding(
            "failure" if spread.median < _COLLAPSED else "caution",
            "spread",
            f"The spread is not the data's in {_named(off, 'std_ratio')}. {remedy}",
        )
    if quality.correlation_gap and quality.correlation_gap.most > _CORRELATION_TOLERANCE + 2 * noise:
        pairs = quality.correlations
        worst = pairs.loc[abs(pairs["learned"] - pairs["data"]).idxmax()]
        yield Finding(
            "caution",
            "correlation",
            f"The correlation of {worst['first']} and {worst['second']} is {worst['learned']:.2f}, against "
            f"{worst['data']:.2f} in the data. {remedy}",
        )


def _pull(quality: "Quality") -> Iterator[Finding]:
    diagnostics = quality.diagnostics
    narrowest, widest = diagnostics.spread_ratios
    if diagnostics.constraints and (max(diagnostics.mean_shift, widest) > _FAR_PULL or narrowest < _NARROW_PULL):
        yield Finding(
            "caution",
            "pull",
            f"The constraints pulled the law far from the data: {_pull_text(quality)}. There the data say "
            "little about how columns depend on one another. Check a few samples with your simulator, or add "
            "simulations nearer to the targets.",
        )


def _range(quality: "Quality") -> Iterator[Finding]:
    columns, chance = quality.columns, 4 / (quality.n_training_rows + 1) + 3 / quality.n_samples
    outside = columns[columns["outside"] > _MUCH_OUTSIDE + chance].sort_values("outside", ascending=False)
    if len(outside):
        yield Finding(
            "caution",
            "range",
            f"Many samples lie outside the data's range in {_named(outside, 'outside')}. Those values are "
            "extrapolated: declare any physical limits with --bounds (bounds=).",
        )
    negative = columns[columns["negative"] > 0].sort_values("negative", ascending=False)
    if len(negative):
        yield Finding(
            "caution" if negative["negative"].max() > _MUCH_NEGATIVE else "note",
            "sign",
            f"Some samples are negative where the data never are, in {_named(negative, 'negative')}. If that "
            "cannot happen, name those columns in --positive (positive=).",
        )


def _chains(quality: "Quality") -> Iterator[Finding]:
    if quality.r_hat is None or quality.r_hat_limit is None or quality.effective_sample_size is None:
        needed = quality.n_training_rows * max(2 * quality.diagnostics.chains, 4)
        yield Finding("note", "chains", f"Comparing the chains takes {needed:,} samples or more.")
        return
    remedy = "Leave the time-stepping options at their defaults, or raise --burn-in and --thinning."
    if quality.r_hat > quality.r_hat_limit:
        yield Finding(
            "caution",
            "chains",
            f"The chains disagree: R-hat is {quality.r_hat:.2f}, over {quality.r_hat_limit:.2f}. {remedy}",
        )
    if quality.n_samples > _SLOW_MIXING * quality.effective_sample_size:
        yield Finding(
            "caution",
            "mixing",
            f"The chains move slowly: the samples are worth {quality.effective_sample_size:,.0f} independent "
            f"ones. {remedy}",
        )


def _novelty(quality: "Quality") -> Iterator[Finding]:
    if quality.n_training_rows < _FEW_ROWS:
        yield Finding(
            "caution",
            "rows",
            f"{quality.n_training_rows} training rows fix even a mean only to within "
            f"{quality.n_training_rows**-0.5:.0%} of a standard deviation, however many samples are drawn. "
            "Add simulations.",
        )
    if quality.copy_share:
        yield Finding(
            "caution" if quality.copy_share > 0.5 else "note",
            "copies",
            f"Every column is discrete, and {_percent(quality.copy_share)} of the samples round back to "
            "a training row. Name in --continuous (continuous=) the columns that can take other values.",
        )
    elif quality.nearest_distance < _NEAR_COPY * quality.training_spacing:
        yield Finding(
            "note",
            "copies",
            "The samples are near copies of the training rows, and do not fill the gaps between them. A "
            "larger --n-basis (n_basis=) lets them move farther.",
        )
    if quality.n_components > 0.8 * quality.n_training_rows:
        yield Finding(
            "note",
            "dimension",
            f"{quality.n_training_rows:,} rows need {quality.n_components:,} principal components, so "
            "another simulation would probably vary in a way that no sample does.",
        )


def _named(columns: "pd.DataFrame", figure: str) -> str:
    """The first few columns, each with a figure that is a share."""
    first = ", ".join(f"{row['name']} ({_percent(row[figure])})" for _, row in columns.head(3).iterrows())
    if len(columns) == 1:
        return f"column {first}"
    return f"columns {first}" + (f" and {len(columns) - 3:,} more" if len(columns) > 3 else "")


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def _pull_text(quality: "Quality") -> str:
    narrowest, widest = quality.diagnostics.spread_ratios
    return (
        f"mean moved by {quality.diagnostics.mean_shift:.2g} standard deviations, spreads {narrowest:.2f} to "
        f"{widest:.2f} times the data's"
    )


def readings_of(quality: "Quality") -> list[tuple[str, str, str]]:
    spread, gap, size = quality.std_ratio, quality.correlation_gap, quality.effective_sample_size
    constrained, n_rows = bool(quality.diagnostics.constraints), quality.n_training_rows
    moved = "Constraints move it." if constrained else ""
    no_pairs = _UNKNOWN if quality.n_samples < 3 else "only one column varies"
    readings = [
        (
            "Columns examined",
            f"{len(quality.columns):,} of {quality.n_columns:,}",
            "The next three figures, and the verdict, are of these.",
        )
    ] * (len(quality.columns) < quality.n_columns)
    readings += [
        (
            "Spread against the data",
            f"{spread.median:.2f} (from {spread.least:.2f} to {spread.most:.2f})" if spread else _UNKNOWN,
            f"A column's learned standard deviation over the data's. {moved or 'It should be near 1.'}",
        ),
        (
            "Change in correlations",
            f"{gap.median:.3f} (at most {gap.most:.3f})" if gap else no_pairs,
            f"From the data's, for a pair of columns. {moved or 'It should be near 0.'}",
        ),
        (
            "Outside the data's range",
            _percent(quality.outside_share or 0),
            f"Of a column's samples, on average. Of new simulations, {_percent(2 / (n_rows + 1))} would be.",
        ),
        (
            "Concentration d²",
            f"{quality.concentration:.3g}",
            "How far samples stray from their starting rows: 0 for copies, 2 for unrelated draws.",
        ),
        (
            "Nearest training row",
            f"{quality.nearest_distance:.2g} away (the data's spacing: {quality.training_spacing:.2g})",
            f"Medians, in standard deviations. For {quality.own_row_share:.0%} of the samples it is their "
            "own starting row.",
        ),
        (
            "Effective sample size",
            f"{size:,.0f} of {quality.n_samples:,}, for Monte Carlo error only" if size else _UNKNOWN,
            f"It is no measure of information: that is still what the {n_rows:,} training rows hold.",
        ),
        (
            "Agreement of chains, R-hat",
            f"{quality.r_hat:.3f} (limit {quality.r_hat_limit:.2f})" if quality.r_hat else _UNKNOWN,
            "It is near 1 when the chains, and their halves, sample the same law.",
        ),
    ]
    pull = (
        "Pull of the constraints",
        _pull_text(quality),
        f"Over all combinations of columns. Beyond {_FAR_PULL:g}, the samples extrapolate.",
    )
    return readings + [pull] * constrained
