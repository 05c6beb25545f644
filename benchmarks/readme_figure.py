"""The README's figure: runs of a pipe-flow model that no generator saw, beside samples learned from 200 others.

python benchmarks/readme_figure.py docs/figure.png
"""

import sys

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from quality import GENERATORS, PROBLEMS

COUNT = 6000
REYNOLDS, FRICTION = 0, 1

problem, rng = PROBLEMS["pipe"], np.random.default_rng(0)
runs = problem.draw(200, rng)
panels = [
    ("200 runs, to learn from", runs, "#22272e"),
    ("held-out runs", problem.draw(COUNT, rng), "#22272e"),
    ("plomdist's samples", GENERATORS["plomdist"](runs, problem, 0)(COUNT), "#1f78c8"),
    ("pyplom's samples", GENERATORS["pyplom"](runs, problem, 0)(COUNT), "#d9730d"),
]
figure = Figure((10, 2.7), dpi=130, layout="constrained")
for axes, (title, rows, colour) in zip(figure.subplots(1, 4, sharex=True, sharey=True), panels, strict=True):
    alpha = 1 if rows is runs else 0.4
    axes.loglog(rows[:, REYNOLDS], rows[:, FRICTION], "o", color=colour, markersize=1.8, markeredgewidth=0, alpha=alpha)
    axes.set(title=title, xlabel="Reynolds number", xlim=(2e4, 5e6), ylim=(0.009, 0.05))
    axes.set_yticks([0.01, 0.02, 0.04], ["0.01", "0.02", "0.04"])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
figure.supylabel("friction factor", fontsize=10)

canvas = FigureCanvasAgg(figure)
image = Image.frombytes("RGBA", canvas.get_width_height(), canvas.print_to_buffer()[0]).convert("RGB")
# A palette makes the file a third of the size.
image.quantize(128, Image.Quantize.MAXCOVERAGE).save(sys.argv[1], optimize=True)
