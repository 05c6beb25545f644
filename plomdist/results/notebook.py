"""How results show in a notebook."""

from typing import TYPE_CHECKING

from plomdist.results.markup import alarms, card, paragraphs, table
from plomdist.results.verdict import CAVEAT, VERDICTS

if TYPE_CHECKING:
    from plomdist import Diagnostics, Learned, PLoM, Quality

_ROWS_SHOWN = 5
_COLUMNS_SHOWN = 8


def model_html(model: "PLoM") -> str:
    if not hasattr(model, "fitted"):
        return card(repr(model), paragraphs("Not fitted yet: call fit(data)."))
    facts = [
        ("Principal components, ν", model.n_components_),
        ("Diffusion-maps vectors, m", model.n_basis_),
        ("Diffusion-maps scale, ε", model.epsilon_),
        ("Balanced", "yes" if model.balance else "no"),
    ]
    title = f"PLoM, fitted to {len(model.latent_):,} rows of {len(model.columns):,} columns"
    return card(title, table(facts), paragraphs(*model.notes))


def learned_html(learned: "Learned") -> str:
    count, width = learned.shape
    shown = range(min(width, _COLUMNS_SHOWN))
    more = ["…"] * (width > len(shown))
    rows = [[*row, *more] for row in learned.to_numpy(shown, slice(_ROWS_SHOWN)).tolist()]
    return card(
        f"{count:,} samples of {width:,} columns, learned from {len(learned.model.latent_):,} rows",
        _state(learned.diagnostics),
        table(rows, [*learned.model.columns.labels(shown), *more]),
        paragraphs(f"{CAVEAT} See .quality for whether to trust them."),
    )


def diagnostics_html(diagnostics: "Diagnostics") -> str:
    facts = [
        ("Concentration d²", f"{diagnostics.concentration:.3g}"),
        ("Last correction", f"{diagnostics.correction:.1%}"),
        ("Correlation of a chain's successive matrices", f"{diagnostics.successive_correlation:.2f}"),
        ("Chains", diagnostics.chains),
    ]
    worst = diagnostics.worst_targets(_ROWS_SHOWN)
    targets = paragraphs("The targets that are missed most:") + table(worst.to_numpy().tolist(), list(worst))
    return card("Diagnostics", _state(diagnostics), table(facts), targets if len(worst) else "")


def quality_html(quality: "Quality") -> str:
    findings = (
        (alarms if finding.level == "failure" else paragraphs)(f"{finding.level.capitalize()}: {finding.text}")
        for finding in quality.findings
    )
    return card(VERDICTS[quality.verdict], *findings, table(quality.readings), paragraphs(CAVEAT))


def _state(diagnostics: "Diagnostics") -> str:
    if not diagnostics.converged:
        return alarms("NOT CONVERGED", *diagnostics.complaints)
    met = f"{len(diagnostics.target_labels):,} targets, met after {diagnostics.iterations} Newton iteration(s)."
    return paragraphs(met if diagnostics.constraints else "No constraints.")
