"""Which law the rows support. Each row is judged by what the other rows say of it, and speed plays no part."""

from collections.abc import Callable

from plomdist.engines import Engine
from plomdist.laws.chain.chain_fit import fit_chain_law
from plomdist.laws.law import Law, Training
from plomdist.laws.local import fit_local_law
from plomdist.laws.neighbours import fit_neighbour_law, gap_beyond_chance

_CURVE_MARGINS = 0.25, 1.0  # in the mean log density


def fit_kernel_law(training: Training, pool: Engine) -> Law:
    return fit_local_law(training, pool) or pool.once(fit_neighbour_law, training)


LEARNED_LAWS: dict[str, Callable[[Training, Engine], Law]] = {"regression": fit_chain_law, "kernels": fit_kernel_law}


def choose_law(training: Training, pool: Engine) -> tuple[Law, str]:
    """The law, and the reason in words."""
    chain = fit_chain_law(training, pool)
    if (training.inputs is not None and len(training.inputs)) or training.suggested is not None:
        return chain, "the outputs are to follow from the inputs"
    if chain.is_nearly_exact and not (chain.is_curve and chain.mixtures):
        return chain, "it predicts held-out rows' outputs from their inputs"
    if local := fit_local_law(training, pool):
        # Noise in a curve's one input leaves errors along its tangent, which a regression spreads across it. The
        # likelihood hardly minds that; errors that depend on one another are the sign of it.
        if chain.is_curve and 0 < chain.score - local.score < _CURVE_MARGINS[bool(chain.mixtures)]:
            return local, "held-out rows are about as likely under regression, which would thicken their curve"
        worse, better = sorted((local, chain), key=lambda law: law.score)
        gain = better.score - worse.score
        return better, f"held-out rows' mean log density is {gain:.2f} above that under {worse.name}"
    if training.variables.shape[1] > 2 and (gap := pool.once(gap_beyond_chance, chain, training)):
        reason = f"a held-out row is {gap:.2f} times as far from the regression's samples as from the other rows"
        return pool.once(fit_neighbour_law, training), reason
    return chain, "its samples come about as near to a held-out row as the other rows do"
