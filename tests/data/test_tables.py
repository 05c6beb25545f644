import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from plomdist import PlomError, read

PUBLIC = Path(__file__).parents[3] / "shared" / "data"
NAMES = ["load", "durée", "n"]
VALUES = [[1250.5, -0.25, 3], [22000, 1e-05, 4], [7.125, 2, 9]]
BODY = "1250.5,-0.25,3\n22000,1e-05,4\n7.125,2,9\n"
CLEAN = "load,durée,n\n" + BODY


@pytest.fixture
def table(tmp_path):
    def read_text(text, saved_as="utf-8", **options):
        (tmp_path / "a.csv").write_bytes(text.encode(saved_as))
        return read(tmp_path / "a.csv", **options)

    return read_text


FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "runs of spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "spaces after commas": CLEAN.replace(",", ", "),
    "title": "Results, run 3\nAuthor,Ana\nSeed,12\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "units": "load,durée,n\nkN,[s],-\n" + BODY,
    "comments": "# made by hand\n# load durée n\n" + BODY.replace(",", " ") + "# end\n",
    "footer": CLEAN + "\nSource: the lab\n",
    "repeated header": CLEAN.replace("\n22000", "\nload,durée,n\n22000"),
    "thousands": CLEAN.replace("1250.5", '"1,250.5"').replace("22000", '"22,000"'),
    "continental thousands": "load;durée;n\n1.250,5;−0,25;3\n22.000;1,0D-05;4\n7,125;2;9\n",
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "pandas index": pd.DataFrame(VALUES, columns=NAMES).to_csv(),
    "R row numbers": '"load" "durée" "n"\n"1" 1250.5 -0.25 3\n"2" 22000 1e-05 4\n"3" 7.125 2 9\n',
    "totals": "id,load,durée,n\n1,1250.5,-0.25,3\n2,22000,1e-05,4\n5,7.125,2,9\nTotal,23257.625,1.75,16\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_give_the_clean_result(table, form):
    data = table(FORMS[form])
    assert (data.columns.names, data.to_numpy().tolist()) == (NAMES, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "My results\n" + BODY,
        "0,1,2\n" + BODY,
        ",0,1,2\n0," + BODY.replace("\n2", "\n1,2").replace("\n7", "\n2,7"),
    ],
)
def test_no_names(table, text):
    data = table(text)
    assert (data.columns.names, data.to_numpy().tolist()) == (None, VALUES)


def test_options(table, tmp_path):
    assert table(CLEAN, "cp1252", encoding="cp1252").columns.names == NAMES
    assert table(CLEAN, "utf-16", encoding="utf-16").columns.names == NAMES
    assert table("10,20.5,30\n" + BODY, header=1).columns.names == ["10", "20.5", "30"]
    assert table("0,1,2\n" + BODY, header=0).shape == (4, 3)
    assert table("a;b\n1,234;5\n2;3\n", decimal=",").to_numpy()[0, 0] == 1.234
    assert table("a;b\n1,234;5\n2;3\n", decimal=".").to_numpy()[0, 0] == 1234
    assert table("a\n1,5\n2,25\n", delimiter=";").to_numpy().tolist() == [[1.5], [2.25]]
    turned = table(pd.DataFrame(VALUES, columns=NAMES).T.to_csv(), samples_in_columns=True)
    assert (turned.columns.names, turned.to_numpy().tolist()) == (NAMES, VALUES)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert read(tmp_path / "a.csv.gz").to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n#DIV/0!,1\n2,3\n4,5\n", "'a' .* line 2"),
        ("x,2020\n1,2\n3,4\n5,6\n", "'x' in line 1.*--header"),
        ("a,b\n", "No rows of numbers"),
        (CLEAN.replace("22000", "#DIV/0!"), "'load' .* '#DIV/0!' in line 3.*--drop load"),
        (CLEAN.replace("22000", "22_000"), "'22_000' in line 3"),
        (CLEAN.replace("22000", "#VALEUR"), "'#VALEUR' in line 3"),
        (CLEAN.replace("22000", ""), "'load' .* line 3.*--missing drop-rows"),
        (CLEAN.replace(",2,9", ""), "'durée' .* line 4"),
        (CLEAN.replace("22000", "22,000"), "Line 3 .* 3 names"),
        ("a;b\n1,234;5\n2;3\n", "line 2 .* '1,234'.*--decimal"),
        ("a\n1,5\n2,25\n", "one number or two"),
        ("a,b\n" + BODY, "Line 2 .* 2 names"),
    ],
)
def test_refusals_name_the_cause(table, text, message):
    with pytest.raises(PlomError, match=message):
        table(text)


def test_a_numeric_line_above_a_narrow_table(table):
    assert table("Seed,12\n# of storeys,b\n2,3\n4,5\n7,1\n").columns.names == ["# of storeys", "b"]


def test_a_fields_cell_needs_no_quotes(table):
    assert table("T[3,4], T[:,0],n\n" + BODY).columns.names == ["T[3,4]", "T[:,0]", "n"]


def test_another_encoding_is_named(table):
    with pytest.raises(PlomError, match=r"not UTF-8.*--encoding"):
        table(CLEAN, "cp1252")


def test_what_is_left_out_is_noted(table):
    text = "step,kind,a,none,a,b\n0,x,1.5,,2,7\n1,y,NA,,3,7\n2,z,4,,5,7\n3,z,4,,5,7\n"
    data = table(text, drop="kind", missing="drop-rows")
    assert (data.columns.names, data.to_numpy().tolist()) == (["a", "a.1", "b"], [[1.5, 2, 7], [4, 5, 7], [4, 5, 7]])
    notes = " ".join(data.notes)
    assert all(words in notes for words in ("'step', a row counter", "empty column: 'none'", "1 of 4 rows", "'a.1'"))
    assert table(text, drop="kind", missing="drop-columns").columns.names == ["a.1", "b"]
    assert table(text, columns=["b", "step"]).columns.names == ["b", "step"]


def rows_of(values, header=""):
    return header + "".join(",".join(map(str, row)) + "\n" for row in values)


def test_a_header_of_numbers_and_a_bare_row_of_totals(table):
    values = np.random.default_rng(0).random((30, 4)).round(4)
    for text in (rows_of(values, "10,20,50,100\n"), rows_of(200 * values, "10,20,50,100\n")):
        with pytest.raises(PlomError, match=r"Line 1 .*--header 1.*--header 0"):
            table(text)
    assert table(text, header=0).shape == (31, 4)
    assert table(rows_of(np.sort(values))).shape == (30, 4)
    data = table(rows_of([*values, values.sum(axis=0).round(2)], "a,b,c,d\n"))
    assert np.array_equal(data.to_numpy(), values) and "line 32" in data.notes[0]


def test_words_are_categories_or_labels(table):
    rows = [
        [f"run {i}", "v2", ["none", "viscous", "316L"][i % 3], ["yes", "no"][i % 2], i % 2, i / 7] for i in range(12)
    ]
    text = rows_of(rows, "name,solver,damper,cracked,mesh,x\n")
    data = table(text, categories="mesh")
    assert data.columns.categories == {0: ["316L", "none", "viscous"], 1: ["no", "yes"], 2: ["0", "1"]}
    assert "'name', 'solver'" in data.notes[-1]
    frame = data.columns.to_pandas(data.to_numpy(), range(4))
    assert frame.damper.tolist() == [row[2] for row in rows]
    assert read(frame, rows="3:").columns.categories[0] == data.columns.categories[0]
    assert data.columns.encode([3, 0], [[0.5, "viscous"]]).tolist() == [[0.5, 2]]
    with pytest.raises(PlomError, match=r"'Viscous' is not a category of 'damper'.*'316L', 'none'"):
        data.columns.encode([0], ["Viscous"])
    for old, new, message in (
        ("4,v2,viscous", "4,v2,Viscous", "Spell them alike"),
        ("4,v2,viscous", "4,v2,viscous.", "Spell them alike"),
        ("4,v2,viscous", "4,v2,", "line 6"),
    ):
        with pytest.raises(PlomError, match=message):
            table(text.replace(old, new))


@pytest.mark.parametrize("cell", ["{}%", "{}.5 kN", "${}", "2020-01-1{}"])
def test_quantities_are_neither_categories_nor_labels(table, cell):
    for distinct in (2, 10):
        with pytest.raises(PlomError, match=r"'b' of a.csv holds text"):
            table(rows_of([[i / 7, cell.format(i % distinct)] for i in range(10)], "a,b\n"))


def test_failed_runs_as_words_or_empty_cells(table):
    load = np.linspace(0.1, 1, 40)
    text = rows_of([[x, *(["collapse", ""] if x > 0.7 else [2 * x, 3 * x])] for x in load], "load,drift,shear\n")
    with pytest.raises(PlomError, match="--na-values collapse"):
        table(text)
    with pytest.raises(PlomError, match=r"line 29.* --missing failed.*drop-rows"):
        table(text, na_values="collapse")
    assert (
        "mean of 'load' is 0.85 in them and 0.388 in" in table(text, na_values="collapse", missing="drop-rows").notes[0]
    )
    data = table(text, na_values="collapse", missing="failed")
    assert data.columns.names == ["load", "drift", "shear", "failed"]
    assert np.array_equal(data.to_numpy()[:, 3], load > 0.7)
    assert np.array_equal(np.isnan(data.to_numpy()[:, 1]), load > 0.7)
    assert np.isfinite(data.source.read(slice(None), slice(None))).all()
    assert read(data, rows="20:").failed.tolist() == (load[20:] > 0.7).tolist()
    with pytest.raises(PlomError, match=r"'load' .* line 2\. .*no output"):
        table(text.replace("\n0.1,", "\n,"), na_values="collapse", missing="failed")


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("load,drift,shear\n0.5,collapse,collapse\n0.7,collapse,collapse\n", "{0}.25,1.5,{0}.75\n"),
        ("material,drift\nsteel,NaN\nsteel,\n", "{1},{0}.75\n"),
    ],
)
def test_the_first_runs_may_fail_and_empty_lines_are_no_runs(table, head, row):
    text = head + "".join(row.format(i, ["steel", "oak"][i % 2]) for i in range(8)) + ",,\n"
    data = table(text, na_values="collapse", missing="failed")
    assert data.columns.names == [*head.split()[0].split(","), "failed"]
    assert data.failed.tolist() == [True] * 2 + [False] * 8


def test_named_runs_that_failed_are_no_title_and_no_footnote(table):
    text = rows_of([[f"run{i}", i / 7 if 1 < i < 9 else ""] for i in range(11)], "run,drift\n") + "Source: test 4\n"
    assert "4 of 11 rows" in table(text, missing="drop-rows").notes[-1]


def test_weights(table):
    text = "x,w\n1.5,1\n2.5,3\n0.5,0\n4,2\n"
    for data in (table(text, weights="w"), table(text, weights=[10, 30, 0, 20], drop="w")):
        assert (data.columns.names, data.weights.tolist()) == (["x"], pytest.approx([0.5, 1.5, 1]))
    assert read(data, rows=[0, 1]).weights.tolist() == pytest.approx([0.5, 1.5])
    for weights, message in (([1, 2], "4 rows"), ([1, -1, 1, 1], "row 1 .* negative"), ([0] * 4, "Every weight")):
        with pytest.raises(PlomError, match=message):
            table(text, weights=weights)


@pytest.mark.parametrize("interface", ["NO_ID", "1"])
def test_dakotas_own_columns_are_left_out(table, interface):
    data = table(
        "%eval_id interface  fy  stress\n" + "".join(f"{i}  {interface}  {i / 3}  {i * i}\n" for i in (2, 1, 3))
    )
    assert (data.columns.names, data.shape) == (["fy", "stress"], (3, 2))
    assert table("%E,P\n1.5,2\n3,4\n").columns.names == ["E", "P"]
    assert table("%Cr,%Ni\n1.5,2\n3,4\n").columns.names == ["%Cr", "%Ni"]


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About these results"])
    for title, rows in (("runs", [["Title"], [], NAMES, *VALUES]), ("other", [["x"], [1.234], [2]])):
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    data = read(tmp_path / "a.xlsx")
    assert (data.columns.names, data.to_numpy().tolist()) == (NAMES, VALUES)
    assert read(tmp_path / "a.xlsx", sheet="other").to_numpy().tolist() == [[1.234], [2]]
    with pytest.raises(PlomError, match="It has: Sheet, runs, other"):
        read(tmp_path / "a.xlsx", sheet="run")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    arrays(float, st.tuples(st.integers(3, 6), st.integers(2, 4)), elements=st.floats(-1e300, 1e300)),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), ("  ", "."), ("|", ".")]),
    st.sampled_from(["", "A title\n", "x\n\n"]),
    st.sampled_from(["", "\nEnd of file\n"]),
)
def test_every_bit_survives(tmp_path_factory, values, marks, title, footer):
    values[0, 0] = 2.5
    rows = [[f"c{i}" for i in range(values.shape[1])], *([repr(x) for x in row] for row in values.tolist())]
    path = tmp_path_factory.getbasetemp() / "bits.txt"
    path.write_text(title + "\n".join(marks[0].join(row).replace(".", marks[1]) for row in rows) + footer)
    data = read(path)
    assert data.columns.names == rows[0]
    assert np.array_equal(data.to_numpy(), values)


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public tables are not here")
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("response_rcf12_msa_la_nc.csv", (475, 27)),
        ("EDP_.csv", (2000, 13)),
        ("DL_summary.csv", (2000, 15)),
        ("data_example2D.csv", (199, 2)),
        ("spiral_data_noisy2.txt", (301, 3)),
    ],
)
def test_public_tables(table, name, shape):
    data = read(PUBLIC / name)
    layout = {"sep": "\t", "header": None} if name.endswith(".txt") else {}
    expected = pd.read_csv(PUBLIC / name, **layout).dropna(axis=1)
    assert data.shape == shape
    assert np.allclose(data.to_numpy(), expected.iloc[:, -shape[1] :], rtol=1e-12, atol=0)
    continental = "Titre\n\n" + (PUBLIC / name).read_text().replace(",", ";").replace(".", ",")
    assert np.array_equal(table(continental).to_numpy(), data.to_numpy())


def test_added_rows_need_no_run_number(table):
    text = "Run,a,b\n1,0.5,2\n2,0.1,3\n3,0.7,1\n,0.2,5\n"
    assert table(text).columns.names == ["a", "b"] and table(text).shape == (4, 2)
    with pytest.raises(PlomError, match=r"plomdist\.read\(\.\.\., missing='failed'\)"):
        table(text, columns=["Run", "a"])
