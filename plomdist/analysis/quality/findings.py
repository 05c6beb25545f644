"""The thresholds that turn figures into findings. Each allows for what chance does to so few rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plomdist.analysis.quality.figures import Figures

if TYPE_CHECKING:
    import pandas as pd

_LEVELS = ("failure", "caution", "note")
_TOLERANCE = 0.1  # of a spread, and of a correlation
_COLLAPSED = 0.5  # of the data's spread
_ONE_ROW_DECIDES = 0.4  # the standard error of a log spread, when one row holds 80% of the variance
_QUANTILE_TOLERANCE = 0.03
_WRONG_QUANTILES = 0.3
_TOLD_APART = 0.8  # an AUC
_BIAS = 0.2  # of the residuals' rms
_FAR_PULL = 3.0  # standard deviations, or times the data's spread
_NARROW_PULL = 0.1
_MUCH_OUTSIDE = 0.1
_SLOW_MIXING = 4.0  # samples for each effective one
_NEAR_COPY = 0.25  # of the training rows' spacing
_BLURRED = 1.5
_FEW_ROWS = 20
_UNPREDICTABLE = 0.5  # a median residual; an output that is independent of its inputs leaves 0.67
_LOOK = "Look at them in the report before you rely on them."


class Finding(NamedTuple):
    """One thing that a user should know, with its remedy."""

    level: str  # "failure", "caution" or "note"
    topic: str  # a stable word, for scripts
    text: str


def findings_of(figures: Figures) -> list[Finding]:
    """The gravest first."""
    # Constraints are meant to change the columns' laws, so only a free run is held to the data's.
    free = [_quantiles, _spreads, _correlations, _blur, _failures]
    likeness = [_extrapolation, _rare_events, _pull] if figures.diagnostics.constraints else free
    checks = [_convergence, _agreement, _rules, *likeness, _separation, _truncation, _range, _chains, _novelty, _rows]
    found = [finding for check in [*checks, _unchecked] for finding in check(figures)]
    return sorted(found, key=lambda finding: _LEVELS.index(finding.level))


def percent(share: float) -> str:
    """With two digits."""
    return f"{share:.0%}" if share >= 0.1 else f"{round(100 * share, 3):.2g}%"


def pull_text(figures: Figures) -> str:
    """How far the constraints moved the columns."""
    spread = figures.std_ratio
    spreads = f", spreads {spread.least:.2f} to {spread.most:.2f} times the data's" if spread else ""
    return f"means moved by up to {abs(figures.columns['shift']).max():.2g} standard deviations{spreads}"


def outputs_are_checked(figures: Figures) -> bool:
    """Whether the inputs predict some output well enough for a fault to show."""
    return bool((figures.residuals["held_out"] < _UNPREDICTABLE).any())


def _named(columns: "pd.DataFrame", figure: str) -> str:
    """The first few columns, each with a figure that is a share."""
    first = ", ".join(f"{row['name']} ({percent(row[figure])})" for _, row in columns.head(3).iterrows())
    if len(columns) == 1:
        return f"column {first}"
    return f"columns {first}" + (f" and {len(columns) - 3:,} more" if len(columns) > 3 else "")


def _over(table: "pd.DataFrame", figure: "pd.Series", limit: "float | pd.Series") -> "pd.DataFrame":
    """The rows whose figure passes its limit, the farthest first."""
    excess = (figure - limit).sort_values(ascending=False, kind="stable")
    return table.loc[excess.index[excess > 0]]


def _noise(figures: Figures) -> float:
    """Of a share or a correlation, from the finite numbers of both rows and samples."""
    return float(np.sqrt(1 / figures.n_distinct_rows + 1 / figures.n_samples))


def _greatest_score(count: int) -> float:
    """In standard errors, a bound that any of `count` comparisons passes by chance less than once in twenty runs."""
    return float(np.sqrt(2 * np.log(20 * max(count, 1))))


def _convergence(figures: Figures) -> Iterator[Finding]:
    diagnostics = figures.diagnostics
    if not diagnostics.converged:
        yield Finding("failure", "convergence", " ".join(["NOT CONVERGED.", *diagnostics.complaints[:6]]))
    elif missed := [part["name"] for part in diagnostics.constraints if part["rms_miss"] > part["tolerance"]]:
        text = f"So few samples miss the tolerance of {', '.join(missed)} by chance. Ask for 10,000 or more."
        yield Finding("caution", "targets", text)


def _extrapolation(figures: Figures) -> Iterator[Finding]:
    """What the sampling said of unusual readings, and of targets beyond the data."""
    for note in figures.diagnostics.notes:
        yield Finding("caution", "extrapolation", note)


def _rare_events(figures: Figures) -> Iterator[Finding]:
    """A small probability can be many times too large, yet off by little of its indicator's standard deviation."""
    wanted, counted = figures.n_samples * figures.diagnostics.target_values[:, :2].T
    is_count = (abs(counted - np.rint(counted)) < 1e-6) & (counted >= 0)
    is_rare = (wanted > 0) & (wanted < 0.05 * figures.n_samples)
    for place in np.flatnonzero(is_count & is_rare & (abs(counted - wanted) > 4 * np.sqrt(abs(wanted)) + 1))[:1]:
        label = figures.diagnostics.target_labels[place]
        text = f"{counted[place]:,.0f} samples count in {label}, for a target of {wanted[place]:.3g}."
        yield Finding("caution", "targets", text)


def _agreement(figures: Figures) -> Iterator[Finding]:
    table, remedy = figures.residuals, "Put a few samples through your simulator before you rely on them."
    loose = _over(table, table["learned"], 2 * table["held_out"] + 0.03)
    by_chance = _greatest_score(3 * len(table)) * table["bias_error"]  # each output is compared in three bands
    if len(loose):
        yield Finding(
            "failure" if (loose["learned"] > 3 * loose["held_out"] + 0.3).any() else "caution",
            "agreement",
            f"The samples' outputs stray from what their inputs imply, by a share of the spread of "
            f"{_named(loose, 'learned')}. Held-out rows stray by {percent(loose['held_out'].iloc[0])} in the "
            f"first. {remedy}",
        )
    elif len(shifted := _over(table, abs(table["bias"]), _BIAS + by_chance)):
        yield Finding(
            "caution",
            "agreement",
            "At the same inputs, the samples' outputs are shifted from the data's, by a share of the scatter of "
            f"{_named(shifted.assign(bias=abs(shifted['bias'])), 'bias')}. {remedy}",
        )


def _rules(figures: Figures) -> Iterator[Finding]:
    names = figures.columns["name"].tolist()
    for topic, rules in figures.broken_rules.items():
        if not rules:
            continue
        worst = max(rules, key=lambda rule: (rule.is_firm, rule.broken))
        named = [names[place] for place in worst.columns]
        what = {
            "sign": f"are negative in {named[0]}",
            "order": f"have {named[0]} above {named[-1]}",
            "sum": f"break an exact linear relation between {', '.join(named[:5])}{'…' * (len(named) > 5)}",
        }[topic]
        others = f" There are {len(rules) - 1:,} more such cases." if len(rules) > 1 else ""
        remedy = "name the columns in --positive (positive=)" if topic == "sign" else "leave those samples out"
        yield Finding(
            "caution" if worst.is_firm else "note",
            topic,
            f"Unlike every training row, {percent(worst.broken)} of the samples {what}.{others} If that cannot "
            f"happen, {remedy}.",
        )


def _quantiles(figures: Figures) -> Iterator[Finding]:
    gaps = figures.columns["quantile_gap"]
    # The Dvoretzky–Kiefer–Wolfowitz bound, passed by chance in any of the columns once in twenty runs.
    limit = _QUANTILE_TOLERANCE + _noise(figures) * np.sqrt(np.log(40 * max(gaps.count(), 1)) / 2)
    if len(off := _over(figures.columns, gaps, limit)):
        yield Finding(
            "failure" if gaps.median() > _WRONG_QUANTILES + limit else "caution",
            "quantiles",
            f"The quantiles are not the data's: probabilities are off in {_named(off, 'quantile_gap')}. {_LOOK}",
        )


def _clear_spread_ratios(figures: Figures) -> "pd.Series":
    """Each column's `std_ratio`, moved towards 1 by two standard errors.

    A spread that one far row decides is no standard for the samples to reach: there the quantiles are the judge.
    """
    logs, errors = np.log(figures.columns["std_ratio"].clip(1e-9)), figures.columns["std_error"]
    allowed = 2 * errors * np.sqrt(figures.n_training_rows) * _noise(figures)
    return np.exp(logs - logs.clip(-allowed.mask(errors > _ONE_ROW_DECIDES, np.inf), allowed))


def _spreads(figures: Figures) -> Iterator[Finding]:
    remedy, spread = _LOOK, figures.std_ratio
    if not figures.balanced:
        remedy = "Leave balance on."
        yield Finding("caution", "balance", f"The sampler was not balanced, which shrinks spreads. {remedy}")
    off = _over(figures.columns, abs(np.log(_clear_spread_ratios(figures))), _TOLERANCE)
    if spread and len(off) and figures.n_samples >= _FEW_ROWS:
        level = "failure" if spread.median < _COLLAPSED else "caution"
        yield Finding(level, "spread", f"The spread is not the data's in {_named(off, 'std_ratio')}. {remedy}")


def _correlations(figures: Figures) -> Iterator[Finding]:
    """Of ranks, since a few rows decide Pearson's between skewed columns."""
    pairs = figures.correlations
    by_chance = _greatest_score(len(pairs)) * _noise(figures) * (1 - pairs["data_of_ranks"] ** 2)
    off = _over(pairs, abs(pairs["learned_of_ranks"] - pairs["data_of_ranks"]), _TOLERANCE + by_chance)
    if len(off) and figures.n_samples >= _FEW_ROWS:
        worst = off.iloc[0]
        yield Finding(
            "caution",
            "correlation",
            f"The rank correlation of {worst['first']} and {worst['second']} is {worst['learned_of_ranks']:.2f}, "
            f"against {worst['data_of_ranks']:.2f} in the data. {_LOOK}",
        )


def _blur(figures: Figures) -> Iterator[Finding]:
    ratio = figures.nearest_distance / figures.training_spacing
    if ratio > _BLURRED * (1 + 3 * _noise(figures)):
        text = f"The samples lie {ratio:.1f} times as far from the training rows as a held-out row does. {_LOOK}"
        yield Finding("caution", "blur", text)


def _failures(figures: Figures) -> Iterator[Finding]:
    shares = figures.failed_shares
    if shares and abs(shares.learned - shares.data) > 0.01 + 3 * shares.error:
        text = f"{percent(shares.learned)} of the samples fail, against {percent(shares.data)} of the runs."
        yield Finding("caution", "failures", f"{text} Take the probability of failure from the runs.")


def _separation(figures: Figures) -> Iterator[Finding]:
    if figures.separation and figures.separation.auc - 2 * figures.separation.error > _TOLD_APART:
        yield Finding(
            "caution",
            "separation",
            f"Unconstrained samples can be told from held-out rows (AUC {figures.separation.auc:.2f}), so they do "
            "not stand for new runs in every respect. Name the inputs with --inputs (inputs=), or add runs.",
        )


def _pull(figures: Figures) -> Iterator[Finding]:
    ratios, shift = _clear_spread_ratios(figures), figures.diagnostics.mean_shift
    is_far = max(shift, abs(figures.columns["shift"]).max(), ratios.max()) > _FAR_PULL or ratios.min() < _NARROW_PULL
    if is_far and not figures.diagnostics.is_posterior:  # which is narrow by nature, and checks its own readings
        yield Finding(
            "caution",
            "pull",
            f"The constraints pulled the law far from the data: {pull_text(figures)}. Along a combination of columns, "
            f"the mean moved by {shift:.2g}. There the data say little. Check a few samples with your simulator, or "
            "add runs nearer to the targets.",
        )


def _truncation(figures: Figures) -> Iterator[Finding]:
    if len(lost := _over(figures.columns, 1 - figures.columns["std_kept"], _TOLERANCE)):
        text = f"The principal components hold only part of the spread of {_named(lost, 'std_kept')}."
        yield Finding("caution", "truncation", f"{text} Lower --pca-tol (pca_tol=).")


def _range(figures: Figures) -> Iterator[Finding]:
    chance = 4 / (figures.n_distinct_rows + 1) + 3 / figures.n_samples
    if len(outside := _over(figures.columns, figures.columns["outside"], _MUCH_OUTSIDE + chance)):
        yield Finding(
            "caution",
            "range",
            f"Many samples lie outside the data's range in {_named(outside, 'outside')}. Those values are "
            "extrapolated: declare any physical limits with --bounds (bounds=).",
        )


def _chains(figures: Figures) -> Iterator[Finding]:
    remedy = "Leave the time-stepping options at their defaults, or raise --burn-in and --thinning."
    if figures.r_hat and figures.r_hat_limit and figures.r_hat > figures.r_hat_limit:
        text = f"Parts of the chains disagree: R-hat is {figures.r_hat:.2f}, over {figures.r_hat_limit:.2f}."
        yield Finding("caution", "chains", f"{text} {remedy}")
    if figures.n_samples > _SLOW_MIXING * figures.effective_sample_size:
        text = f"The chains move slowly: the samples are worth {figures.effective_sample_size:,.0f} independent ones."
        yield Finding("caution", "mixing", f"{text} {remedy}")


def _novelty(figures: Figures) -> Iterator[Finding]:
    if figures.distinct_share and figures.distinct_share < 0.5:
        yield Finding("caution", "repeats", f"Only {percent(figures.distinct_share)} of the samples are distinct rows.")
    if figures.copy_share:
        yield Finding(
            "caution" if figures.copy_share > 0.5 else "note",
            "copies",
            f"Every column is discrete, and {percent(figures.copy_share)} of the samples repeat a training row. "
            "Name in --continuous (continuous=) the columns that can take other values.",
        )
    elif figures.nearest_distance < _NEAR_COPY * figures.training_spacing:
        text = "The samples are near copies of the training rows, and do not fill the gaps between them."
        yield Finding("caution" if figures.separation else "note", "copies", text)


def _rows(figures: Figures) -> Iterator[Finding]:
    if figures.n_distinct_rows < _FEW_ROWS:
        yield Finding(
            "caution",
            "rows",
            f"{figures.n_distinct_rows} distinct training rows fix even a mean only to within "
            f"{figures.n_distinct_rows**-0.5:.0%} of a standard deviation, however many samples are drawn. Add runs.",
        )
    if figures.n_samples < figures.n_training_rows:
        text = (
            f"{figures.n_samples:,} samples say less than the {figures.n_training_rows:,} training rows. Ask for more."
        )
        yield Finding("caution", "samples", text)
    if not figures.separation and figures.n_components > 0.8 * figures.n_training_rows:
        yield Finding(
            "note",
            "dimension",
            f"{figures.n_training_rows:,} rows need {figures.n_components:,} principal components, so "
            "another run would probably vary in a way that no sample does.",
        )


def _unchecked(figures: Figures) -> Iterator[Finding]:
    if not figures.separation:
        text = "Not checked: whether samples can be told from held-out rows."
        yield Finding("note", "unchecked", f"{text} {figures.n_distinct_rows:,} distinct rows are too few for that.")
    if not outputs_are_checked(figures):
        why = "The rows do not predict them." if figures.columns["input"].any() else "No inputs are known."
        yield Finding("note", "unchecked", f"Not checked: whether outputs agree with inputs. {why}")
