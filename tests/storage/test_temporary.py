"""A result whose basis lies in a temporary folder keeps it through copies and forks, and then removes it."""

import copy
import gc
import os
import pickle
import sys
import tempfile

import numpy as np
import pytest
from processes import succeed

import plomdist

FORKS = """
import os, sys, numpy as np, test_temporary
learned = test_temporary.large_result()
expected = learned.to_numpy(rows=[0])
if not os.fork():
    sys.exit()
os.wait()
assert np.array_equal(learned.to_numpy(rows=[0]), expected)
reader, writer = os.pipe()
if not os.fork():
    os.close(writer)
    os.read(reader, 1)  # until the parent has exited
    print(np.array_equal(learned.to_numpy(rows=[0]), expected))
"""


def large_result():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("plomdist.results.fitting._BASIS_IN_MEMORY", 0)
        learned = plomdist.PLoM().fit(np.random.default_rng(0).normal(size=(12, 30_000))).sample(50)
    assert any(name.startswith("plomdist-") for name in os.listdir(tempfile.gettempdir()))
    return learned


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_outlives_the_original(tmp_path, monkeypatch, duplicate):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    learned = large_result()
    expected, other = learned.to_numpy(rows=[0, 1]), duplicate(learned)
    del learned
    gc.collect()
    assert np.array_equal(other.to_numpy(rows=[0, 1]), expected)
    del other
    gc.collect()
    assert not os.listdir(tmp_path)


def test_either_side_of_a_fork_may_exit_first(tmp_path):
    output = succeed(
        [sys.executable, "-W", "ignore", "-c", FORKS], os.path.dirname(__file__), {"TMPDIR": str(tmp_path)}
    )
    assert output == "True\n" and not os.listdir(tmp_path)
