import json
import pickle

import families
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import plomdist
from plomdist import Moments, PLoM
from plomdist.cli.main import main


def topics(quality):
    return {finding.topic: finding.level for finding in quality.findings}


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.fixture(scope="module")
def data():
    return families.make("skewed", 120, 3)


@pytest.fixture(scope="module")
def model(data):
    return PLoM().fit(data)


def test_figures_are_those_of_the_data_and_the_delivered_samples(data):
    data = np.column_stack([data, np.digitize(data[:, 0], [0.5, 2]) * 0.25, np.full(120, 7.0)])
    learned = PLoM(positive=[0]).fit(data).sample(1920)
    samples, quality = learned.to_numpy(), learned.quality
    table, pairs = quality.columns, np.triu_indices(4, 1)
    assert learned.model.training_rows() == pytest.approx(data, abs=1e-9)
    assert table["std_ratio"][:4].to_numpy() == pytest.approx(
        samples[:, :4].std(0, ddof=1) / data[:, :4].std(0, ddof=1)
    )
    assert table["discrete"].tolist() == [False, False, False, True, False]
    assert table.loc[4, ["std_ratio", "shift", "outside"]].isna().all()
    outside = ((samples < data.min(0)) | (samples > data.max(0))).mean(0)[:4]
    assert table["outside"][:4].to_numpy() == pytest.approx(outside)
    assert quality.outside_share == pytest.approx(outside.mean()) and outside[3] == 0
    assert table["negative"][:4].to_numpy() == pytest.approx((samples[:, :4] < 0).mean(0))
    assert quality.correlations["data"].to_numpy() == pytest.approx(np.corrcoef(data[:, :4].T)[pairs])
    assert quality.correlations["learned"].to_numpy() == pytest.approx(np.corrcoef(samples[:, :4].T)[pairs])


def test_distances_match_a_direct_search():
    data = families.make("uniform", 120, 3)
    learned, unit = PLoM(law="reduced").fit(data).sample(1920), data.std(axis=0) * 3**0.5
    gaps, quality = cdist(learned.to_numpy() / unit, data / unit), learned.quality
    assert quality.nearest_distance == pytest.approx(np.median(gaps.min(1)), rel=1e-5)
    assert quality.own_row_share == pytest.approx((gaps.argmin(1) == np.arange(1920) % 120).mean(), abs=0.002)
    spacings = np.sort(cdist(data / unit, data / unit))[:, 1]
    assert quality.training_spacing == pytest.approx(np.median(spacings))


@pytest.mark.parametrize("family", ["gaussian", "helix", "clustered", "one-column", "mixed-unit"])
def test_an_ordinary_run_is_sound(family):
    quality = PLoM().fit(families.make(family, 150)).sample(6000).quality
    assert quality.verdict == "sound", str(quality)
    assert quality.std_ratio == pytest.approx((1, 1, 1), abs=0.05)
    assert quality.separation.auc < 0.8 and "validate" in quality.headline


def test_rows_that_each_bring_a_direction_are_not_checked():
    quality = PLoM().fit(np.random.default_rng(0).normal(size=(30, 200))).sample(3000).quality
    assert quality.verdict == "sound" and quality.separation is None, str(quality)
    assert "could not be made" in quality.headline and quality.readings[0][1] == "not checked"
    assert quality.r_hat < 1.05 and 1000 < quality.effective_sample_size <= 3000


def test_a_handful_of_rows_is_not_called_sound(data):
    assert topics(PLoM().fit(data[:6]).sample(600).quality)["rows"] == "caution"


def test_samples_that_round_back_to_training_rows_are_counted(model):
    data = np.random.default_rng(0).integers(12, size=(100, 3))
    learned = PLoM(n_basis=20).fit(data).sample(2000)
    copies = (cdist(learned.to_numpy(), data).min(1) == 0).mean()
    assert 0.05 < learned.quality.copy_share == copies < 0.95
    assert f"{copies:.0%} of the samples repeat a training row" in str(learned.quality)
    assert model.sample(10).quality.copy_share is None


def test_a_collapsed_run_fails():
    quality = PLoM(balance=False).fit(families.make("gaussian", 300)).sample(3000, strict=False).quality
    assert quality.std_ratio.most < 0.5
    assert (quality.verdict, topics(quality)["spread"]) == ("failure", "failure")
    assert "Leave balance on" in str(quality)


def test_slow_chains_are_reported(model):
    quality = model.sample(12_000, time_step=0.02, thinning=1, strict=False).quality
    assert quality.effective_sample_size < 1200 and quality.r_hat > 1.2
    assert topics(quality)["mixing"] == topics(quality)["chains"] == "caution"


def test_spread_lost_to_the_pca_is_reported():
    rng = np.random.default_rng(0)
    field = np.column_stack([rng.normal(size=(100, 1)) * np.arange(1, 400), rng.normal(size=100)])
    quality = PLoM(pca_tol=0.1).fit({"T": field.reshape(100, 20, 20)}).sample(2000).quality
    assert quality.columns["std_kept"].iloc[-1] < 0.3
    assert "column T[19,19]" in next(found.text for found in quality.findings if found.topic == "truncation")


def test_a_far_pull_is_measured_and_reported():
    data = families.make("gaussian", 150, 2)
    learned = PLoM().fit(data).sample(10_050, Moments(1, std=3.5 * data[:, 1].std(ddof=1)))
    quality = learned.quality
    assert quality.columns["constrained"].tolist() == [False, True]
    assert quality.columns["std_ratio"][1] == pytest.approx(3.5, rel=0.03)
    assert topics(quality)["pull"] == topics(quality)["range"] == "caution"
    assert "spread" not in topics(quality)
    assert quality.targets["achieved"][0] == pytest.approx(learned.std(1)[0], rel=1e-4)


@pytest.mark.parametrize(("count", "law"), [(1, "auto"), (2, "auto"), (130, "reduced"), (1200, "reduced")])
def test_few_samples_and_one_chain(data, count, law, tmp_path, capsys):
    learned = PLoM(law=law).fit(data).sample(count, chains=1)
    quality = learned.quality
    assert (quality.r_hat is None) == (count < 1200) and 0 < quality.effective_sample_size <= count
    assert (quality.std_ratio is None) == (count == 1)
    assert ("samples" in topics(quality)) == (count < 120)
    learned.save(tmp_path / "run.zarr")
    assert main(["info", str(tmp_path / "run.zarr"), "--json"]) == 0
    described = strict_json(capsys.readouterr().out)
    assert described["quality"] == quality.to_json() == pickle.loads(pickle.dumps(learned)).quality.to_json()
    assert [column["mean"] for column in described["columns"]] == pytest.approx(learned.to_numpy().mean(0))


def test_an_unconverged_run_is_marked_everywhere(data, tmp_path, capsys):
    twins, mean, std = np.column_stack([data, data[:, 0]]), data[:, 0].mean(), data[:, 0].std()
    learned = PLoM().fit(twins).sample(1000, Moments([0, 3], [mean - std, mean + std]), strict=False)
    assert learned.quality.verdict == "failure"
    learned.save(tmp_path / "run.zarr")
    main(["info", str(tmp_path / "run.zarr")])
    shown = [item._repr_html_() for item in (learned, learned.diagnostics, learned.quality)]
    page = plomdist.report_html(learned, [0])
    assert all("NOT CONVERGED" in text for text in [capsys.readouterr().out, *shown, page])
    assert 'class="verdict failure"' in page and "NOT MET" in page


def test_wide_data_are_examined_in_part(monkeypatch):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(20, 3)) @ rng.normal(size=(3, 200_000))
    learned = PLoM().fit(data).sample(400, Moments([70_001], data[:, 70_001].mean() + 0.1))
    basis, asked = learned.model.basis, set()
    take = basis.take
    monkeypatch.setattr(basis, "block", 4096)
    monkeypatch.setattr(basis, "take", lambda indices: asked.update(indices // 4096) or take(indices))
    table = learned.quality.columns
    assert len(table) == 1000 and table.index[[0, -1]].tolist() == [0, 199_999]
    assert table.index[table["constrained"]].tolist() == [70_001]
    assert len(asked) <= 7
    assert table["data_std"].to_numpy() == pytest.approx(data[:, table.index].std(0, ddof=1))
    assert 70_001 in plomdist.Plots(learned).indices


def test_learn_warns_cheaply_and_info_shows_the_figures(data, tmp_path, capsys, monkeypatch):
    np.save(tmp_path / "data.npy", data)
    out = str(tmp_path / "run.zarr")
    with monkeypatch.context() as patch:
        patch.setattr(plomdist.Quality, "of", None)
        assert main(["learn", str(tmp_path / "data.npy"), "--out", out, "--samples", "1200"]) == 0
    learn = " ".join(capsys.readouterr().out.split())
    main(["info", out])
    info = " ".join(capsys.readouterr().out.split())
    for words in ("no more information", "not anonymous", "holds the training rows"):
        assert words in learn and words in info
    assert f"AUC {plomdist.load(out).quality.separation.auc:.2f}" in info
