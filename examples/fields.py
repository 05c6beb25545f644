"""Fields in, fields out: learn temperature maps, and give one sensor its measured mean and spread."""

import numpy as np
import xarray as xr

from plomdist import Moments, PLoM

rng = np.random.default_rng(0)
x = y = np.linspace(0, 1, 40)
power, position = rng.uniform(20, 60, 150), rng.uniform(0.3, 0.7, 150)
maps = 20 + power[:, None, None] * np.exp(-((x[:, None] - position[:, None, None]) ** 2 + (y - 0.5) ** 2) / 0.1)
runs = xr.Dataset({"power": ("run", power), "temperature": (("run", "x", "y"), maps)}, coords={"x": x, "y": y})

sensor = Moments("temperature[20,20]", mean=58, std=9)
samples = PLoM().fit(runs).sample(15_000, [sensor]).to_xarray(rows=slice(1500))
print(samples)
print(f"mean power: {power.mean():.1f} in the data, {samples.power.mean():.1f} in the samples")
