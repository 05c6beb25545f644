"""Categories and masks in predictions and designs."""

import numpy as np
import pandas as pd
import pytest

from plomdist import Mean, PLoM, PlomError, optimize, read, validate
from plomdist.cli.main import main

STIFFNESS = {"brass": 2.0, "oak": 5.0, "steel": 1.0, "zinc": 4.0}  # in no alphabetical order


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    load, material = rng.uniform(1, 2, 120), rng.choice(list(STIFFNESS), 120)
    sag = load * np.array([STIFFNESS[name] for name in material])
    mode = np.where(sag + rng.normal(0, 0.2, 120) > 5, "bending", "shear")
    return pd.DataFrame({"load": load, "material": material, "sag": sag, "mode": mode})


@pytest.fixture(scope="module")
def learned(runs):
    return PLoM().fit(runs).sample(1200)


def test_texts_are_given_in_every_form(learned):
    names, points = ["load", "material"], [[1.5, name] for name in STIFFNESS]
    conditional = learned.given(names, points)
    assert conditional.mean("sag")[:, 0] == pytest.approx([1.5 * value for value in STIFFNESS.values()], rel=0.02)
    for other in (pd.DataFrame(points, columns=names), {"material": list(STIFFNESS), "load": 1.5}):
        assert np.array_equal(conditional.at(other).points, conditional.points)
    assert conditional.mean("mode=bending")[:, 0] == pytest.approx([0, 1, 0, 1], abs=0.15)
    assert np.isnan(conditional.mean("mode")).all()
    with pytest.raises(PlomError, match="'iron' is not a category of 'material'"):
        learned.given(names, [1.5, "iron"])


def test_a_category_of_numbers_is_given_by_its_numbers(runs):
    columns = read(runs.assign(material=runs.material.map(STIFFNESS)), categories="material").columns
    assert columns.encode([1], [1, 4, "5"]).tolist() == [0, 2, 3]
    with pytest.raises(PlomError, match="0 is not a category"):
        columns.encode([1], [0])


def test_the_best_category(learned):
    best = optimize(learned, ["load", "material"], "sag", [Mean("sag") < 3.5], maximize=True)
    assert best.categories == {"material": "brass"} and "material = brass" in repr(best)
    assert best.x[0] == pytest.approx(1.75, abs=0.03)
    with pytest.raises(PlomError, match="mode is a category"):
        optimize(learned, ["load", "material"], "mode")


def test_validation_and_the_commands(runs, learned, tmp_path, capsys):
    assert validate(runs, ["load", "material"], folds=2).r_squared == pytest.approx([1], abs=0.01)
    learned.save(run := str(tmp_path / "run.zarr"))
    (tmp_path / "points.csv").write_text("material,load\noak,1.5\n")
    for where in ([str(tmp_path / "points.csv")], ["--at", "material=oak", "load=1.5"]):
        assert main(["predict", run, *where]) == 0
        cells = capsys.readouterr().out.splitlines()[1].split(",")
        assert cells[0] == "oak" and float(cells[2]) == pytest.approx(7.5, rel=0.02)
    assert main(["suggest", run, "--inputs", "load", "material", "-n", "2"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split(",")[1] in STIFFNESS
