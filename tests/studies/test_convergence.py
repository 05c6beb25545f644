"""Convergence with N, against the same statistics taken from the data and from the samples."""

import shlex

import numpy as np
import pandas as pd
import pytest
import zarr

import plomdist
from plomdist import Moments, PLoM, PlomError
from plomdist.cli.main import main
from plomdist.data.readers.source import Source


@pytest.fixture(scope="module")
def table():
    """Sorted, as a parameter sweep is, so that its first rows are no fair sample."""
    w = np.sort(np.random.default_rng(0).uniform(-1, 1, 120))
    noise = np.random.default_rng(1).standard_normal((2, 120))
    return pd.DataFrame({"q": 5 + w + 0.2 * noise[0], "w": w, "other": 100 * noise[1], "fixed": 2.5})


def test_figures_agree_with_the_expanded_samples(table):
    model = PLoM()
    study = plomdist.convergence(
        table, [60, 120], constraints=Moments("q", mean=5.1), model=model, measure=lambda run: run.to_numpy()
    )
    assert not hasattr(model, "n_components_")
    assert list(study.table["column"].unique()) == ["q", "w", "other"]
    assert list(study.table["constrained"]) == [True] * 2 + [False] * 4

    data = table.to_numpy()[:, :3]
    scaled = {size: (x[:, :3] - data.min(axis=0)) / np.ptp(data, axis=0) for size, x in study.measures.items()}
    reference = (((data - data.min(axis=0)) / np.ptp(data, axis=0)) ** 2).mean(axis=0)
    for size, x in scaled.items():
        squares, row = (x**2).mean(axis=0), study.summary.loc[size]
        assert row["second_moment"] == pytest.approx(squares.sum(), rel=1e-3)
        split = (squares[0] / reference[0] + squares[1:].sum() / reference[1:].sum()) / np.sqrt(2)
        assert row["split_moment"] == pytest.approx(split, rel=1 / 120)  # N or N - 1 in the data's variance
        shown = study.table[study.table["rows"] == size]
        np.testing.assert_allclose(shown["mean"], study.measures[size][:, :3].mean(axis=0), rtol=1e-4)
        np.testing.assert_allclose(shown["std"], study.samples[size].std(), rtol=1e-4)
    moves = (study.measures[60] - study.measures[120]).mean(axis=0)[1:3] / data.std(axis=0, ddof=1)[1:]
    assert study.summary.loc[60, "mean_change"] == pytest.approx(np.sqrt((moves**2).mean()), rel=1e-3)
    half = study.table.set_index(["column", "rows"]).loc["w", 60]
    assert abs(half["data_mean"] - table["w"].mean()) < 4 * table["w"].std() / np.sqrt(120)


def test_wide_data_are_read_in_blocks_and_move_as_sampling_theory_says(tmp_path, monkeypatch):
    n_rows, n_columns = 24, 250_000
    values = np.random.default_rng(2).standard_normal((n_rows, n_columns))
    zarr.create_array(tmp_path / "wide.zarr", data=values, chunks=(8, 16_384), compressors=None)
    reads, read = [], Source.read
    monkeypatch.setattr(Source, "read", lambda *args: (reads.append((block := read(*args)).size), block)[1])
    study = plomdist.convergence(tmp_path / "wide.zarr", [6, 12, 24], scratch=tmp_path)
    assert 0 < max(reads) < values.size / 2
    assert [file.name for file in tmp_path.iterdir()] == ["wide.zarr"]
    # Over so many columns, the standard error is 0.15% of the value.
    np.testing.assert_allclose(study.summary["mean_change"], np.sqrt(1 / np.array([6, 12, 24]) - 1 / 24), rtol=0.01)


def test_a_size_at_which_the_constraints_fail_is_reported():
    data = np.random.default_rng(3).standard_normal((80, 8))
    targets = Moments(range(6), mean=data.mean(axis=0)[:6], std=data.std(axis=0)[:6])
    study = plomdist.convergence(data, [4, 80], constraints=targets)  # four rows span three dimensions
    assert list(study.problems) == [4]
    assert study.summary["second_moment"].isna().tolist() == [True, False]
    assert set(study.table["rows"]) == {80}
    attempt = plomdist.convergence(data, [4, 80], constraints=targets, strict=False)
    assert list(attempt.problems) == [4]
    assert set(attempt.table["rows"]) == {4, 80}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": [50, 121]}, "120 rows"),
        ({"sizes": 50}, "two sizes or more"),
        ({"sizes": [2, 50]}, "4 or more"),
        ({"columns": "absent"}, "absent"),
        ({"constraints": Moments("q", mean=500)}, "far outside"),
        ({"scratch": "no/such/folder"}, "existing folder"),
    ],
)
def test_refusals(table, arguments, message):
    with pytest.raises(PlomError, match=message):
        plomdist.convergence(table, **arguments)


def test_command(table, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv", index=False)
    (tmp_path / "targets.csv").write_text("column,mean,std\nq,5.1,\n")
    command = shlex.split("convergence data.csv --constraints targets.csv --show q w --out out.csv --figure out.png")
    assert main(command) == 0
    output = capsys.readouterr().out
    assert "w (unconstrained)" in output
    assert "between 60 and 120 rows" in output
    assert pd.read_csv("out.csv")["rows"].tolist() == 2 * [15, 30, 45, 60, 90, 120]
    assert (tmp_path / "out.png").exists()
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_masked_cells_and_failed_runs_are_passed_over():
    x = np.random.default_rng(0).random((60, 2))
    field = x[:, :1] * np.linspace(1, 2, 20)
    field[:, 3] = field[x[:, 1] > 0.8] = np.nan
    data = plomdist.read({"x": x, "f": field}, missing="failed")
    study = plomdist.convergence(data, [30, 60], columns="f[5]", n_samples=500)
    assert study.summary.notna().all(axis=None)
    assert study.table["data_mean"].iloc[-1] == pytest.approx(np.nanmean(field[:, 5]))
