"""No wrong result passes as sound: samples are spoiled on purpose, or come from stores with known faults."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
from scores import jitter

from plomdist import Expectation, Moments, PLoM, Quality, load, read
from plomdist.analysis.quality.rules import broken_orders, broken_signs


def alarms(quality):
    return {finding.topic for finding in quality.findings if finding.level != "note"}


def judged_with(learned, values):
    """The quality of a result that delivers `values` in place of its own."""
    spoiled = copy.copy(learned)
    spoiled.to_numpy = lambda columns, rows: values[rows][:, columns]
    spoiled.mean, spoiled.std = (lambda columns: values.mean(0)[columns]), (lambda columns: values.std(0)[columns])
    return Quality.of(spoiled)


def runs(count, rng):
    x, load = rng.normal(size=count), rng.lognormal(0, 1.2, count)
    noisy, sparse = x + 0.5 * rng.normal(size=count), (rng.random(count) > 0.88) * rng.lognormal(size=count)
    return np.column_stack([x, load, x**2, noisy, sparse, rng.dirichlet([1, 1], count)])


@pytest.fixture(scope="module")
def data():
    return runs(300, np.random.default_rng(0))


@pytest.fixture(scope="module")
def model(data):
    return PLoM(inputs=[0, 1]).fit(data)


SPOILERS = {
    "sign": (1, lambda values, rng: values - 0.08),
    "agreement": (2, lambda values, rng: values * rng.lognormal(0, 0.5, len(values))),
    "correlation": (3, lambda values, rng: rng.permutation(values)),
    "quantiles": (4, lambda values, rng: values + 1e-3 * rng.random(len(values))),
    "sum": (5, lambda values, rng: values * rng.uniform(0.9, 1, len(values))),
    "spread": (1, lambda values, rng: np.where(np.arange(len(values)) % 500, values, 1e4)),
}


def test_true_rows_raise_no_alarm(model):
    assert not alarms(judged_with(model.sample(3000), runs(3000, np.random.default_rng(1))))


@pytest.mark.parametrize("topic", SPOILERS)
def test_one_spoiled_column_is_caught(model, topic):
    (column, spoil), rng = SPOILERS[topic], np.random.default_rng(1)
    values = runs(3000, rng)
    values[:, column] = spoil(values[:, column], rng)
    assert topic in alarms(judged_with(model.sample(3000), values))


def test_copies_repeats_and_a_jitter_are_caught(model, data):
    learned, rng = model.sample(3000), np.random.default_rng(1)
    assert "copies" in alarms(judged_with(learned, rng.choice(data, 3000) * rng.normal(1, 1e-3, (3000, 1))))
    assert "repeats" in alarms(judged_with(learned, np.repeat(runs(600, rng), 5, axis=0)))
    assert {"sign", "quantiles", "agreement"} <= alarms(judged_with(learned, jitter(data, 3000, rng)))


def test_an_input_that_moved_without_its_output_is_caught(model):
    learned, rng = model.sample(3000, Moments(0, mean=0.5)), np.random.default_rng(1)
    pool = runs(100_000, rng)
    weights = np.exp(0.5 * pool[:, 0])
    exact = pool[rng.choice(len(pool), 3000, p=weights / weights.sum())]
    assert not alarms(judged_with(learned, exact))
    exact[:, 3] -= 0.5
    assert alarms(judged_with(learned, exact)) == {"agreement"}


def test_a_spread_that_one_row_decides_is_not_held_against_true_rows():
    rng = np.random.default_rng(0)
    data, values = np.split(np.exp(2 * rng.normal(size=(3200, 1))), [200])
    data[data.argmax()] = np.exp(9.0)
    assert values.std() < 0.2 * data.std()
    assert not alarms(judged_with(PLoM().fit(data).sample(3000), values))


def test_samples_that_fail_too_seldom_are_caught(data):
    failing = np.where((data[:, [0]] > 0.5) & (np.arange(4) > 1), np.nan, data[:, :4])
    learned = PLoM().fit(read(failing, missing="failed")).sample(3000)
    assert learned.quality.failed_shares[:2] == pytest.approx([(data[:, 0] > 0.5).mean(), learned.mean(4)[0]])
    spoiled = learned._view(learned.model, learned.survivors.coordinates)
    assert "failures" in alarms(spoiled.quality) - alarms(learned.quality)


def test_a_rare_event_is_judged_by_its_own_size(model):
    learned = model.sample(10_000, Expectation(lambda values: values > 2.4, 0.005, 0))
    assert "targets" not in alarms(Quality.of(learned))
    learned.diagnostics.target_values[0, 1] = 0.02
    assert "targets" in alarms(Quality.of(learned))


@pytest.mark.parametrize(
    ("name", "topic"),
    [("zeros", "quantiles"), ("shares", "sum"), ("sorted", "order"), ("square", "agreement"), ("exponential", "pull")],
)
def test_stores_of_format_1_with_known_faults(name, topic, tmp_path):
    """The archive is never made again. Version 0.1.0 wrote it, and its sampler had these faults."""
    shutil.unpack_archive(Path(__file__).parents[2] / "stores" / "format-1-faults.zip", tmp_path)
    quality = load(tmp_path / f"{name}.zarr").quality
    assert topic in alarms(quality) and quality.verdict != "sound"


def test_a_rule_that_the_rows_obey_by_chance_is_no_caution():
    rng = np.random.default_rng(0)
    data, samples = (np.cumsum(rng.exponential(size=(count, 2)), axis=1) for count in (150, 10_000))
    for share, is_firm in [(0.003, False), (0.01, False), (0.05, True)]:  # 150 rows miss those 64%, 22%, 0.05% of times
        swapped = np.where(np.arange(10_000)[:, None] < 10_000 * share, samples[:, ::-1], samples)
        assert bool(broken_orders(data, swapped)) == broken_signs(data, np.array([share, 0]))[0].is_firm == is_firm
