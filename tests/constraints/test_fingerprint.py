"""A function's fingerprint follows what it computes, and nothing else."""

import sys

import pytest
from processes import succeed

from plomdist.constraints.fingerprint import fingerprint

HEAD = "import functools, threading, dataclasses, numba, numpy as np, pandas as pd, scipy.interpolate\n"
FUNCTIONS = {
    "constant": "f = lambda v: np.minimum(v, 120)",
    "global": "CAP = 120\nf = lambda v: [min(x, CAP) for x in v]",
    "default": "def f(v, *, cap=120): return min(v, cap)",
    "closure": "f = (lambda cap: lambda v: min(v, cap))(np.array([120.0]))",
    "helper": "def g(v): return g(v - 1) if v > 120 else v\nf = lambda v: g(v)",
    "partial": "f = functools.partial(np.minimum, 120)",
    "settings": "S = {'names': {'a', 'b', 'c'}, 'cap': [120], 'lock': threading.Lock()}\nf = lambda v: S['cap']",
    "table": "T = pd.DataFrame({'cap': [120], 'name': ['a']})\nf = lambda v: T.cap",
    "state": "@dataclasses.dataclass\nclass C:\n cap: int\n def __call__(self, v): return self.cap\nf = C(120)",
    "method": "class C:\n def g(self, v): return self.cap\n @property\n def cap(self): return 120\nf = C().g",
    "library object": "f = scipy.interpolate.CubicSpline([0, 1, 2], [0, 1, 120])",
    "library wrapper": "f = np.vectorize(functools.cache(lambda v: min(v, 120)))",
    "compiled": "f = numba.njit(lambda v: min(v, 120))",
}


def of(text):
    exec(HEAD + text, scope := {"__name__": "__main__"})
    return fingerprint(scope["f"])


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_a_changed_number_shows_and_a_comment_does_not(kind):
    text = FUNCTIONS[kind]
    assert of(text) == of("# a comment\n\n" + text) != of(text.replace("120", "125"))


def test_it_is_the_same_in_another_process():
    code = "import test_fingerprint as t; print(*map(t.of, t.FUNCTIONS.values()))"
    printed = succeed([sys.executable, "-c", code], __file__.rpartition("/")[0], {"PYTHONHASHSEED": "7"})
    assert printed.split() == list(map(of, FUNCTIONS.values()))


def test_the_users_other_modules_count(tmp_path, monkeypatch):
    (tmp_path / "my_limits.py").write_text("CAP = 120\ndef cap(): return CAP\n")
    monkeypatch.syspath_prepend(tmp_path)
    before = of(text := "import my_limits\nf = lambda v: min(v, my_limits.cap())")
    sys.modules["my_limits"].CAP = 125
    assert of(text) != before


def test_a_count_of_calls_does_not_count():
    text = "calls = 0\ndef f(v):\n global calls\n calls += 1\n return v\n"
    assert of(text) == of(text + "f(1)")
