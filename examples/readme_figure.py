"""The README's figure: points near a helix, and samples learned from them with and without a constraint.

python examples/readme_figure.py [figure.png]
"""

import sys

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from plomdist import Moments, PLoM
from plomdist.problems import helix

data = helix.training_set(400, noise=0.03)
model = PLoM().fit(data)
free = model.sample(20_000).to_numpy()
longer = model.sample(20_000, constraints=Moments(2, mean=1.2, std=0.8)).to_numpy()

figure = Figure((10, 2.7), dpi=130, layout="constrained")
panels = [
    ("400 data points", data, "#22272e", 2.8, 1),
    ("20,000 learned samples", free, "#1f78c8", 1.3, 0.25),
    ("constrained: z has mean 1.2, std 0.8", longer, "#d9730d", 1.3, 0.25),
]
for axes, (title, rows, colour, size, alpha) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
    x, y, z = rows.T
    axes.plot(z + 0.54 * x, y, "o", color=colour, markersize=size, markeredgewidth=0, alpha=alpha)
    axes.set_title(title, fontsize=11)
    axes.set(xlim=(-0.5, 3.3), xticks=[0, 1, 2, 3], yticks=[], xlabel="z, seen at a slant")
    axes.spines[["left", "top", "right"]].set_visible(False)

canvas = FigureCanvasAgg(figure)
image = Image.frombytes("RGBA", canvas.get_width_height(), canvas.print_to_buffer()[0]).convert("RGB")
# A palette makes the file a third of the size.
image.quantize(128, Image.Quantize.MAXCOVERAGE).save(sys.argv[1] if sys.argv[1:] else "figure.png", optimize=True)
