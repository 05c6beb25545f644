import base64
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import families
import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from simulators import PROBLEMS

import plomdist
from plomdist import Moments, PLoM, PlomError, Plots
from plomdist.cli.main import main

NAMES = ["<script>alert(1)</script>", "=1+1", "$x_$", "durée 応力", '"><img src=x>{{7*7}}']
CONSTRAINT = "<b>$test_$</b>"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    @property
    def images(self):
        """The texts in each figure."""
        drawings = {
            attrs["id"]: ElementTree.fromstring(base64.b64decode(attrs["src"].split(",")[1]))
            for tag, attrs in self.tags
            if tag == "img"
        }
        return {name: [text.strip() for text in svg.itertext()] for name, svg in drawings.items()}


@pytest.fixture(scope="module")
def data():
    frame = pd.DataFrame(families.make("gaussian", 100, 5), columns=NAMES)
    return frame.assign(**{"=1+1": (frame["=1+1"] > 0.3) * 2.5})


@pytest.fixture(scope="module")
def learned(data):
    return (
        PLoM(inputs=NAMES[::2])
        .fit(data)
        .sample(10_000, Moments(NAMES[0], data[NAMES[0]].mean() + 0.4, name=CONSTRAINT))
    )


@pytest.fixture(scope="module")
def report(learned, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    plomdist.write_report(learned, path, title="<i>run</i>")
    return path


def test_the_page_stands_alone_and_holds_the_figures(learned, report):
    page = Page(report.read_text("utf-8"))
    assert list(page.images) == ["likeness", "newton", "inputs", "sensitivity-1", "densities", "scatter"]
    links = [attrs[key] for _, attrs in page.tags for key in ("src", "href") if key in attrs]
    assert all(link.startswith("data:") for link in links)
    assert {"rms miss", "Eq. 59's error"} <= set(page.images["newton"])
    assert {value for _, value, _ in learned.quality.readings} <= set(page.texts)
    assert f"{learned.to_numpy(0).mean():.5g}" in page.texts
    assert any("not anonymous" in text for text in page.texts)


def test_names_stay_text(learned, report):
    page = Page(report.read_text("utf-8"))
    assert {*NAMES, CONSTRAINT, f"mean of {NAMES[0]}", "<i>run</i>"} <= set(page.texts)
    assert not {"script", "i"} & {tag for tag, _ in page.tags}
    assert set(NAMES) <= set(page.images["densities"]) & set(page.images["scatter"])
    assert {NAMES[2], NAMES[3]} <= set(page.images["sensitivity-1"])


def test_notebook_views(learned):
    views = [learned, learned.model, learned.diagnostics, learned.quality, PLoM()]
    pages = [Page(view._repr_html_()) for view in views]
    assert {tag for page in pages for tag, _ in page.tags} <= {"div", "p", "strong", "table", "tr", "th", "td"}
    assert {*NAMES, f"{learned.to_numpy(0, 0).item():.5g}"} <= set(pages[0].texts)
    assert "PLoM, fitted to 100 rows of 5 columns" in pages[1].texts
    assert CONSTRAINT in pages[2].texts
    assert learned.quality.headline in pages[3].texts
    assert "Not fitted yet: call fit(data)." in pages[4].texts


def test_a_browser_shows_it(report, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        pytest.skip("no Chromium is installed")
    # A frame lets a script look at the page as it is, although the page allows none of its own.
    (tmp_path / "frame.html").write_text(
        f"""<pre></pre><iframe width=1100 src="{report.as_uri()}" onload="
        const page = this.contentDocument, root = page.documentElement;
        const drawn = [...page.images].filter(image => image.naturalWidth > 300).length;
        document.querySelector('pre').textContent =
          [drawn, page.scripts.length, root.scrollWidth <= root.clientWidth, page.title].join(' ')
        "></iframe>"""
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run(
        [*command, (tmp_path / "frame.html").as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    assert "6 0 true <i>run</i>" in Page(shown.stdout).texts


def test_plots_show_the_data_and_the_samples(data, learned):
    plots = Plots(learned, ["=1+1", "$x_$"])
    samples, rows = (line.get_xydata() for line in plots.scatter().axes[0].lines)
    assert np.sort(rows, axis=0) == pytest.approx(np.sort(data[plots.names], axis=0))
    assert np.isin(samples, learned.to_numpy(plots.names)).all()
    figure = plots.densities()
    heights = [segment[1, 1] for segment in figure.axes[0].collections[0].get_segments()]
    assert heights == pytest.approx([(data["=1+1"] == level).mean() for level in (0, 2.5)])
    assert figure._repr_png_().startswith(b"\x89PNG")
    history = [run["paper_error"] for run in learned.diagnostics.history]
    assert plots.newton().axes[0].lines[1].get_ydata() == pytest.approx(history)


def test_the_page_ignores_and_keeps_matplotlib_settings(learned, report):
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black", "text.usetex": True}):
        assert plomdist.report_html(learned, title="<i>run</i>") == report.read_text("utf-8")
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.filterwarnings("error")
def test_one_sample_of_one_varying_column():
    frame = pd.DataFrame({"a\x07" + "long" * 40: families.make("one-column", 30)[:, 0], "fixed": 3.3})
    learned = PLoM(law="reduced").fit(frame).sample(1)
    page = Page(plomdist.report_html(learned))
    assert list(page.images) == ["likeness", "densities", "spectra"]
    assert not any(re.search(r"\b(nan|None)\b", text) for text in page.texts)
    assert len(Plots(learned, "*").densities().axes) == 2
    with pytest.raises(PlomError, match="needs two columns"):
        Plots(learned).scatter()
    with pytest.raises(PlomError, match="no constraints"):
        Plots(learned).newton()
    with pytest.raises(PlomError, match="no constraints"):
        Plots(learned).inputs()
    with pytest.raises(PlomError, match="Pick 1 to 36"):
        Plots(learned, [])


def test_the_command_guards_its_output(learned, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    learned.save("run.zarr")
    (tmp_path / "folder.html").mkdir()
    for name in ("report.html", "data.csv"):
        (tmp_path / name).write_text("mine")
    for options, cause in [
        ([], "--overwrite"),
        (["--overwrite", "--columns", "absent"], "no column 'absent'"),
        (["--overwrite", "--out", "data.csv"], ".html"),
        (["--overwrite", "--out", "folder.html"], "is a folder"),
    ]:
        assert main(["report", "run.zarr", *options]) == 1
        assert cause in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == (tmp_path / "data.csv").read_text() == "mine"

    script = "import sys, plomdist.cli.main as cli; cli.main(); assert 'matplotlib.pyplot' not in sys.modules"
    options = ["report", "run.zarr", "--overwrite", "--columns", "durée*"]
    done = subprocess.run([sys.executable, "-c", script, *options], capture_output=True, text=True, check=True)
    assert done.stdout == f"Wrote report.html. {learned.quality.headline}\n"
    assert all(re.match(r"\[ *[\d.]+ s\] ", line) for line in done.stderr.splitlines())  # progress, and no warning
    assert set(Page((tmp_path / "report.html").read_text("utf-8")).images["densities"]) & set(NAMES) == {NAMES[3]}
    assert sorted(os.listdir()) == ["data.csv", "folder.html", "report.html", "run.zarr"]


@pytest.fixture(scope="module")
def masked_plume():
    rows = PROBLEMS["plume"].draw(40, np.random.default_rng(0))
    field = rows[:, 4:].reshape(40, 64, 36)[:, ::2, ::2].copy()
    field[:, 20:24, :5] = np.nan
    coordinates = {"x": np.linspace(0, 1.8, 32), "$y_$": np.linspace(1, 0, 18)}
    variables = {
        "rate": ("run", rows[:, 0]),
        "c": (("run", "x", "$y_$"), field),
        "axis": (("run", "x"), field[:, :, 9]),
    }
    return field, PLoM().fit(plomdist.read(xr.Dataset(variables, coordinates), missing="drop-columns")).sample(400)


def test_maps_lie_on_the_grid_with_masked_cells_blank(masked_plume):
    field, learned = masked_plume
    figures = Plots(learned).fields()
    assert list(figures) == ["c", "axis"]
    maps = [axes.collections[0].get_array().filled(np.nan).T for axes in figures["c"].axes[:10]]
    assert maps[1] == pytest.approx(field.mean(0), rel=0.02, abs=1e-3, nan_ok=True)
    assert np.isnan(maps[5:]).sum() == 5 * 20
    samples = learned.to_numpy("c")
    assert maps[5].ravel() == pytest.approx(samples.std(0), nan_ok=True)
    assert np.isclose(samples, maps[7].ravel(), equal_nan=True).all(axis=1).any()
    positions, mean = figures["axis"].axes[0].lines[1].get_data()
    assert (positions, mean) == (pytest.approx(np.linspace(0, 1.8, 32)), pytest.approx(learned.mean("axis")))
    assert "$y_$" in Page(plomdist.report_html(learned)).images["field-1"]


def test_numbered_names_are_a_curve_and_decades_get_a_logarithmic_axis():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"rate": 10 ** rng.uniform(-5, 5, 200), "share": rng.uniform(size=200)})
    frame = frame.assign(**{f"nm{1100 + 14 * step}": np.sin(step * frame["share"]) for step in range(1, 11)})
    plots = Plots(PLoM(positive="rate").fit(frame).sample(1000), ["rate", "share"])
    assert [axes.get_xscale() for axes in plots.densities().axes] == ["log", "linear"]
    scatter = plots.scatter().axes[0]
    assert (scatter.get_xscale(), scatter.get_yscale()) == ("log", "linear")
    positions, mean = plots.fields()["nm*"].axes[0].lines[0].get_data()
    assert (positions, mean) == (pytest.approx(range(1114, 1241, 14)), pytest.approx(frame.mean()[2:], abs=0.01))


def test_inputs_before_and_after_and_sensitivities():
    """With independent standard inputs, a takes the share s² of the variance of s a + √(1 − s²) b."""
    w, s = np.random.default_rng(0).standard_normal((300, 2)), np.linspace(0.1, 0.9, 60).reshape(10, 6)
    field = w[:, :1, None] * s + w[:, 1:, None] * np.sqrt(1 - s**2)
    data = {"a": w[:, 0], "b": w[:, 1], "y": field[:, 9, 5], "map": field, "curve": field[:, :, 0]}
    plots = Plots(PLoM(inputs=["a", "b"]).fit(data).sample(4000, Moments("a", mean=0.5)))
    for histogram, mean in zip(plots.inputs().axes[0].patches, (w[:, 0].mean(), 0.5), strict=True):
        shares, edges, _ = histogram.get_data()
        assert shares @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(mean, abs=0.05)
    figures, error = plots.sensitivities(), 3 * 0.25 * 2 / 300**0.5
    assert [bar.get_width() for bar in figures["outputs"].axes[0].patches] == pytest.approx([0.81, 0.19] * 2, abs=error)
    of_a = next(axes for axes in figures["map"].axes if axes.get_title() == "a")
    assert pytest.approx(s**2, abs=error) == of_a.collections[0].get_array().data.T
    assert figures["curve"].axes[0].lines[1].get_ydata() == pytest.approx(s[:, 0] ** 2, abs=error)


def test_a_calibrated_result_with_a_category():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": rng.random(60), "metal": rng.choice(["tin", "$zinc_$"], 60)})
    model = PLoM(inputs=["t", "metal"]).fit(frame.assign(y=frame["t"] + (frame["metal"] == "tin")))
    images = Page(plomdist.report_html(model.sample(500, plomdist.Measurement("y", 1.0, 0.2)))).images
    assert "newton" not in images and "$zinc_$" in set(images["inputs"]) & set(images["scatter"])
