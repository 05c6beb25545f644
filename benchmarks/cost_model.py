"""The cost model of docs/performance.md against measurements."""

from typing import Any

import numpy as np
from measuring import Inputs, curved_table, show_table
from peers import step_time
from scipy.optimize import nnls

import plomdist
from plomdist.engines.threads import LocalEngine

FITTED_ON = [(300, 9), (1000, 30), (2000, 2), (150, 140), (600, 100)]
CHECKED_ON = [(100, 5), (475, 27), (200, 190), (3000, 12), (5000, 35)]


class CountingEngine(LocalEngine):
    """Notes the bytes per chain that the last Newton iteration reduced."""

    reduced = 0

    def stack(self, *arguments: Any, label: str | None = None) -> dict[str, Any]:
        results = super().stack(*arguments, label=label)
        if label and label.startswith(("Newton", "Balancing")):
            self.reduced = sum(array[0].nbytes for array in results.values())
        return results


def check(inputs: Inputs) -> None:
    terms, seconds, rows = [], [], []
    for n_rows, n_columns in FITTED_ON + CHECKED_ON:
        data, engine = curved_table(n_rows, n_columns), CountingEngine(1)
        model = plomdist.PLoM().fit(data)
        nu, size = model.n_components_, model.n_basis_
        terms.append(
            [
                n_rows**2 * nu,
                n_rows**2,
                n_rows * nu * min(size, n_rows - size),
                nu * (size if 2 * size <= n_rows else n_rows),
            ]
        )
        seconds.append(step_time(model, engine))
        model.sample(1, plomdist.Moments(0, data[:, 0].mean() + 0.3 * data[:, 0].std()), engine=engine)
        rows.append(
            [f"({n_rows:,}, {nu})", 1e6 * seconds[-1], engine.reduced / 1e3, (16 * n_rows * nu + 8 * nu**2) / 1e3]
        )
    relative = np.array(terms) / np.array(seconds)[:, None]
    rates = nnls(relative[: len(FITTED_ON)], np.ones(len(FITTED_ON)))[0]
    print(
        "A step takes {:.3g} N²ν + {:.3g} N² + {:.3g} Nν min(m, N − m) + {:.3g} (random numbers) ns.\n".format(
            *1e9 * rates
        )
    )
    header = ["(N, ν), not fitted on", "step, µs", "kB reduced per chain", "16Nν + 8ν², kB", "model over measured step"]
    show_table(header, [[*row, ratio] for row, ratio in zip(rows, relative @ rates, strict=True)][len(FITTED_ON) :])
