"""Other people's tables, as they saved them, through the command line."""

import numpy as np
import pandas as pd
import pytest
from families import SHARED_DATA

import plomdist
from plomdist.cli.main import main

TABLES = ["DL_summary.csv", "EDP_.csv", "data_example2D.csv", "response_rcf12_msa_la_nc.csv", "spiral_data_noisy2.txt"]
FILES = [name for name in TABLES if (SHARED_DATA / name).exists()]
pytestmark = pytest.mark.skipif(not FILES, reason="the public tables are not beside the checkout")


def read_with_pandas(name):
    if name.endswith(".txt"):
        return pd.read_csv(SHARED_DATA / name, sep="\t", header=None).add_prefix("column_")
    table = pd.read_csv(SHARED_DATA / name, engine="pyarrow")
    return table.drop(columns="#Num", errors="ignore").dropna(axis=1, how="all")


@pytest.mark.parametrize("name", [name for name in FILES if "rcf12" not in name])  # the test of collapses has that one
def test_a_table_goes_through_and_keeps_its_law(name, tmp_path):
    run, data = str(tmp_path / "run.zarr"), read_with_pandas(name)
    assert main(["learn", str(SHARED_DATA / name), "--out", run, "--samples", "10000"]) == 0
    assert main(["export", run, "--out", str(tmp_path / "samples.csv")]) == 0
    assert plomdist.load(run).quality.verdict == "sound"

    samples = pd.read_csv(tmp_path / "samples.csv", engine="pyarrow")
    assert (len(samples), list(samples)) == (10_000, list(data))
    varying, noise = data.columns[data.nunique() > 1], (1 / len(data) + 1 / len(samples)) ** 0.5
    for column in data.columns[data.nunique() <= 25]:
        wanted, found = (table[column].value_counts(normalize=True) for table in (data, samples))
        assert set(found.index) <= set(wanted.index)
        found = found.reindex(wanted.index, fill_value=0)
        assert (abs(found - wanted) <= 3 * noise * np.sqrt(wanted * (1 - wanted))).all(), column
    data, samples = data[varying], samples[varying]
    assert (abs(samples.mean() - data.mean()) < 3 * noise * data.std()).all()
    assert (abs(np.log(samples.std() / data.std())) < 3 * noise * np.sqrt(data.kurt() + 2) / 2).all()
    gaps = abs(samples.corr("spearman") - data.corr("spearman")).to_numpy()
    assert gaps.max() < 4 * noise  # of up to 350 pairs


OTHERS = {
    "al5083_design.txt al5083_features_104.csv": (1000, 21),
    "qfem0022_inputTab.out qfem0022_outputTab.out": (50, 6),
    "dakotaTab_qfem0018.out": (23, 349),
    "dakotaTab_qfem0019.out": (10, 350),
    "fair_parameters.csv": (841, 86),
    "flame.csv": (1500, 37),
}


@pytest.mark.parametrize("names", OTHERS)
def test_other_tables_are_read_with_no_option(names):
    paths = [SHARED_DATA / name for name in names.split()]
    tables = [pd.read_csv(path, sep="," if "," in path.read_text() else r"\s+") for path in paths]
    data = plomdist.read(paths)
    assert data.shape == OTHERS[names]
    expected = pd.concat(tables, axis=1).iloc[:, -data.shape[1] :]
    assert data.columns.names == [name.lstrip("%") for name in expected]
    np.testing.assert_allclose(data.to_numpy(), expected.to_numpy(float), rtol=1e-12)


def as_text(rows, delimiter, ending="\n"):
    return "".join(delimiter.join(row) + ending for row in rows)


def with_decimal_commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


# Each takes the header (one row or none) and the body, as the cells that the file holds.
VARIANTS = {
    "semicolons, decimal commas, a byte-order mark and CRLF": lambda header, body: (
        "\ufeff" + as_text(header + with_decimal_commas(body), ";", "\r\n")
    ),
    "tabs, a title, blank rows and CR": lambda header, body: as_text(
        [["Résultats de l'étude"], [], *header, *body[:50], [], *body[50:], []], "\t", "\r"
    ),
    "runs of spaces": lambda header, body: as_text([[cell or "NaN" for cell in row] for row in header + body], "   "),
    "no header": lambda header, body: as_text(body, ","),
    "quoted, accented names": lambda header, body: as_text(
        [[cell if cell == "#Num" else f'"é {cell}"' for cell in row] for row in header] + body, ","
    ),
}


@pytest.mark.parametrize("variant", [*VARIANTS, "parquet"])
@pytest.mark.parametrize("name", FILES)
def test_a_variant_gives_the_same_data(name, variant, tmp_path):
    has_header = name.endswith(".csv")
    rows = [line.split("," if has_header else "\t") for line in (SHARED_DATA / name).read_text().splitlines()]
    header, body = rows[:has_header], rows[has_header:]
    if variant == "parquet":
        values = [[float(cell or "nan") for cell in row] for row in body]
        names = header[0] if header else list("xyz")
        pd.DataFrame(values, columns=names).to_parquet(file := tmp_path / "table.parquet")
    else:
        (file := tmp_path / name).write_bytes(VARIANTS[variant](header, body).encode())
    data, clean = plomdist.read(file), plomdist.read(SHARED_DATA / name)
    np.testing.assert_array_equal(data.to_numpy(), clean.to_numpy())
    if has_header and variant != "no header":
        assert [label.removeprefix("é ") for label in data.columns.names] == clean.columns.names
