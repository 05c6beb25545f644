"""Sixty bench tests of a coating: how well do they predict, which settings are best, and what should be tried next?"""

import numpy as np
import pandas as pd

import plomdist

rng = np.random.default_rng(0)
runs = pd.DataFrame(rng.uniform([150, 10, 0.1], [250, 60, 0.5], (60, 3)), columns=["heat", "time", "filler"])
cure = (runs.heat - 150) / 100 + runs.time / 60
runs["strength"] = 40 - 18 * (cure - 1.2) ** 2 + 25 * runs.filler + rng.normal(0, 1, 60)
runs["warp"] = (0.3 + 2 * runs.filler + (runs.heat - 150) / 200) * rng.lognormal(0, 0.1, 60)
settings = ["heat", "time", "filler"]

model = plomdist.PLoM(inputs=settings)
print(plomdist.validate(runs, settings, model=model), end="\n\n")

learned = model.fit(runs).sample(6000)
given = learned.given(settings, [[200, 40, 0.3], [400, 40, 0.3]])
low, high = given.quantile("strength", [0.05, 0.95])[..., 0]
table = {"strength": given.mean("strength")[:, 0], "5%": low, "95%": high, "outside": given.outside}
print(pd.DataFrame(given.points, columns=settings).assign(**table).round(1), end="\n\n")

seldom_warped = plomdist.Probability("warp", above=1.3) < 0.05
bounds = {"time": (None, 50)}
print(plomdist.optimize(learned, settings, "strength", seldom_warped, bounds, maximize=True, confidence=0.9))

print(learned.sensitivity(), "The next tests to make:", learned.suggest(5).round(2), sep="\n\n")
