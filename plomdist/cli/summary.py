"""A result in a few lines."""

import textwrap
from typing import Any

import plomdist


def summary(learned: "plomdist.Learned", path: Any) -> str:
    model, diagnostics = learned.model, learned.diagnostics
    lines = [
        f"{path}: {len(learned):,} samples of {learned.shape[1]:,} columns, learned from {model.n_rows_:,} rows "
        f"(seed {learned.settings['seed']})",
        f"  law {model.law_}: {model.reason_}",
    ]
    if model.law_ == "reduced":
        lines += [
            f"  {model.n_components_} principal components, {model.n_basis_} basis vectors, epsilon "
            f"{model.epsilon_:.3g}, {diagnostics.chains} chains",
            f"  concentration d2 {diagnostics.concentration:.3g}, correlation between a chain's matrices "
            f"{diagnostics.successive_correlation:.2f}, last correction {diagnostics.correction:.1%}",
        ]
    if len(model.inputs_):
        lines.append(f"  inputs (--inputs to declare them): {_some(model.columns.labels(model.inputs_[:13]))}")
    if together := [" + ".join(group[:4]) + " ..." * (len(group) > 4) for group in model.groups_ if len(group) > 1]:
        lines += [f"  drawn together: {_some(together)}"] * (model.law_ == "regression")
    if model.columns.failure:
        lines.append(
            f"  {1 - len(learned.survivors) / len(learned):.1%} of the samples fail; statistics are of the others"
        )
    if diagnostics.constraints:
        lines.append(f"  {diagnostics.outcome}")
        lines += [
            f"    {part['name']}: {part['size']:,} targets, rms miss {part['rms_miss']:.2%}, "
            f"worst {part['worst_miss']:.2%}"
            for part in diagnostics.constraints
            if not part.get("is_measurement")
        ]
        narrowest, widest = diagnostics.spread_ratios
        lines.append(
            f"  they moved the mean by {diagnostics.mean_shift:.2g} standard deviations, and made spreads "
            f"{narrowest:#.2g} to {widest:.2f} times the data's"
        )
    lines += [f"  UNCONVERGED: {complaint}" for complaint in diagnostics.complaints]
    lines += [f"  note: {note}" for note in model.notes + diagnostics.notes]
    return "\n".join(lines + textwrap.wrap(plomdist.Quality.CAVEAT, 105, initial_indent="  ", subsequent_indent="  "))


def _some(names: list[str]) -> str:
    return ", ".join(names[:12]) + ", ..." * (len(names) > 12)
