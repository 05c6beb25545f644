import re
import subprocess
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import scipy.sparse

import plomdist
from plomdist import PlomError
from plomdist.constraints.files import python, tables
from plomdist.constraints.files.opening import read_constraints
from plomdist.data.columns import Columns, Field

COLUMNS = Columns([["a", "durée", "c d"], Field("u", (2,))])
NAN = np.nan
SIGNATURES = {
    "Moments": ["columns", "mean", "std"],
    "Linear": ["matrix", "target", "columns"],
    "Marginal": ["column", "points", "density"],
    "Expectation": ["function", "target", "columns"],
    "Realizations": ["columns", "values"],
}


class Call(dict):
    """Stands in for a constraint, to show exactly what a file was read as."""

    def __init__(self, *positional, **named):
        kind = type(self).__name__
        super().__init__(zip(SIGNATURES[kind], positional, strict=False), kind=kind, **named)
        self.pop("name", None)


@pytest.fixture
def parse(tmp_path, monkeypatch):
    for kind in SIGNATURES:
        stand_in = type(kind, (Call,), {})
        for module in (plomdist, plomdist.constraints, tables):
            monkeypatch.setitem(vars(module), kind, stand_in)
    monkeypatch.setattr(python, "Constraint", Call)

    def read_file(text, name="c.csv", **other_files):
        for file, content in {name.partition(":")[0]: text, **other_files}.items():
            (tmp_path / file.replace("_", ".")).write_text(content, "utf-8")
        return [dict(call) for call in read_constraints(str(tmp_path / name), COLUMNS)]

    return read_file


CLEAN = "column,mean,std\ndurée,1.5,\na,-2,0.25\n"
FORMS = [
    CLEAN,
    "\ufeff" + CLEAN.replace("\n", "\r\n"),
    CLEAN.replace(",", ";").replace(".", ","),
    "Targets for run 3\n\n" + CLEAN.replace(",", "\t") + "\n\n",
    "column  mean  std\ndurée  1.5  -\na  -2  0.25\n",
    "Std Dev,Remarks,Mean,Column\n,checked,1.5,1\n# 1,,2,a\n0.25,,-2,0\n",
    ",mean,std\ndurée,1.5,\na,-2,\nc d,,\na,,0.25\n",
]


@pytest.mark.parametrize("text", FORMS)
def test_moments_as_people_save_them(parse, text):
    expected = {"kind": "Moments", "columns": [1, 0], "mean": [1.5, -2], "std": [NAN, 0.25]}
    np.testing.assert_equal(parse(text), [expected])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "column,std,tolerance\nu,2,5%\na,3,\n",
            [
                {"kind": "Moments", "columns": [3, 4], "std": [2, 2], "tolerance": 0.05},
                {"kind": "Moments", "columns": [0], "std": [3]},
            ],
        ),
        (
            "column,with,correlation\nc d,a,-0.5\n",
            [{"kind": "Moments", "columns": [2, 0], "correlation": [[NAN, -0.5], [-0.5, NAN]]}],
        ),
        (
            "column,value,density\na,1,2\nu[1],0,1\na,0,0\nu[1],5,1\n",
            [
                {"kind": "Marginal", "column": 0, "points": [0, 1], "density": [0, 2]},
                {"kind": "Marginal", "column": 4, "points": [0, 5], "density": [1, 1]},
            ],
        ),
        ("durée,density\n0,1\n1,3\n", [{"kind": "Marginal", "column": 1, "points": [0, 1], "density": [1, 3]}]),
        (
            "id,c d,a\n1,0.5,7\n2,1.5,8\n3,2,6\n",
            [{"kind": "Realizations", "columns": [2, 0], "values": [[0.5, 7], [1.5, 8], [2, 6]]}],
        ),
    ],
)
def test_the_header_picks_the_kind(parse, text, expected):
    np.testing.assert_equal(parse(text), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("column,mean\nduree,1\n", "Line 2 of c.csv: There is no column 'duree'. Did you mean 'durée'"),
        ("column,mean,variance\na,1,2\n", "'variance' in c.csv is not known"),
        ("column,mean\na,about 1\n", "Line 2 .* 'about 1'"),
        ("column,std\na,1\nu,-1\n", "Line 3 .* negative"),
        ("column,mean\nu,1\nu[0],2\n", "Line 3 .* another target in line 2"),
        ("column,mean\na,1,5\n", "3 cells under 2 headings"),
        ("column;mean\na;1,234\n", "fourth decimal, or without marks between thousands.$"),
        ("column,mean\n", "no rows"),
        ("column,mean\na,\n", "no mean and no std"),
        ("mean,std\n1,2\n", "which columns"),
        ("a,1,2\nc d,3,4\n", "column,mean,std"),
        ("column,with,correlation\na,u,0.5\n", "single column"),
        ("column,with,correlation\na,c d,1.5\n", "between -1 and 1"),
        ("a,c d\n1,2\n3,\n", "missing value in line 3"),
        ("", "holds no constraints"),
    ],
)
def test_bad_tables_are_refused(parse, text, message):
    with pytest.raises(PlomError, match=message):
        parse(text)


MIXTURE = """
tolerance = 0.05
[[moments]]
columns = ["a", "u"]
mean = [1, nan, 3]
[[moments]]
table = "m.csv"
tolerance = 0.1
[[linear]]
matrix = "sparse.npz"
target = "b.txt"
[[linear]]
matrix = "dense.csv"
target = 0
[[marginal]]
column = "a"
points = [0, 1]
density = [1, 1]
[[expectation]]
function = "laws.py:energy"
columns = "u"
target = 4
[[realizations]]
columns = ["a"]
values = [[1], [2]]
"""


def test_a_toml_file_states_any_mixture(parse, tmp_path):
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.eye_array(2, 5, format="csr"))
    laws = "import neighbour\nHALF = 0.5\ndef energy(x): return HALF * neighbour.square(x)\n"
    files = {"m_csv": "column,std\nc d,2\n", "b_txt": "0\n1\n", "dense_csv": "c d,a\n0,1\n1,3\n2,-1\n"}
    found = parse(MIXTURE, "c.toml", laws_py=laws, neighbour_py="def square(x): return x * x\n", **files)
    assert [call.pop("tolerance") for call in found] == [0.05, 0.1, 0.05, 0.05, 0.05, 0.05, 0.05]
    assert np.array_equal(found[2].pop("matrix").toarray(), np.eye(2, 5))
    function = cloudpickle.dumps(found[5].pop("function"))
    expected = [
        {"kind": "Moments", "columns": [0, 3, 4], "mean": [1, NAN, 3]},
        {"kind": "Moments", "columns": [2], "std": [2]},
        {"kind": "Linear", "target": [0, 1]},
        {"kind": "Linear", "matrix": [[0, 1], [1, 3], [2, -1]], "columns": [2, 0], "target": 0},
        {"kind": "Marginal", "column": "a", "points": [0, 1], "density": [1, 1]},
        {"kind": "Expectation", "columns": [3, 4], "target": 4},
        {"kind": "Realizations", "columns": [0], "values": [[1], [2]]},
    ]
    np.testing.assert_equal(found, expected)
    worker = [sys.executable, "-c", "import pickle, sys; print(pickle.load(sys.stdin.buffer)(3))"]
    assert subprocess.check_output(worker, input=function).strip() == b"4.5"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[moment]]\n", "Did you mean 'moments'"),
        ("[[moments]]\ncolumns = 'a'\nstdev = 1\n", r"'stdev' is not known in \[\[moments\]\] number 1"),
        ("[linear]\nmatrix = [[1]]\n", "target must be given"),
        ("[[moments]]\ncolumns = 'b'\nmean = 1\n", "number 1 of c.toml: There is no column 'b'"),
        ("[[moments]]\ncolumns = 'a'\nmean = '1.5'\n", "numbers take no quotes"),
        ("[[moments]]\ncolumns = 'a'\nmean = 1,5\n", "not valid TOML.*line 3"),
        ("[[marginal]]\ntable = 'm.csv'\n", "another kind"),
        ("tolerance = 0.1\n", "holds no constraints"),
    ],
)
def test_bad_toml_is_refused(parse, text, message):
    with pytest.raises(PlomError, match=message):
        parse(text, "c.toml", m_csv=CLEAN)


def test_the_manual_s_files_make_real_constraints(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "constraint-files.md").read_text("utf-8")
    columns = Columns.named(["Sa", "Ds", "SDR1", "SDR2", "SDR3", "SDR4", "PFA1"])
    kinds = []
    for language, text in reversed(re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL)):
        name = "laws.py:known" if language == "python" else f"a.{language}"
        (tmp_path / name.partition(":")[0]).write_text(text)
        kinds.append(" ".join(type(found).__name__ for found in read_constraints(str(tmp_path / name), columns)))
    assert kinds[::-1] == [
        "Measurement",
        "Moments Moments",
        "Moments",
        "Marginal",
        "Realizations",
        "Moments Linear Expectation",
        "Moments Expectation",
    ]


def test_names_in_a_python_file(parse):
    code = "from plomdist import Moments\none = Moments('a', 1)\n"
    code += "def two(): return [one, one]\ndef f(x): return x\n"
    one = {"kind": "Moments", "columns": "a", "mean": 1}
    assert parse(code, "k.py:one") == [one]
    assert parse(code, "k.py:two") == [one, one]
    refusals = {"k.py:f": "needs a target", "k.py:g": "It defines: Moments, one", "k.py": "FILE.py:NAME"}
    for name, message in refusals.items():
        with pytest.raises(PlomError, match=message):
            parse(code, name)
    with pytest.raises(PlomError, match="ZeroDivisionError"):
        parse("1 / 0", "k.py:one")
