"""Packed, unwritten and masked values give the same result, or the same refusal, in every container."""

import shutil

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ShardingCodec

from plomdist import PLoM, PlomError, read

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:Combining a `sharding_indexed`")

RNG = np.random.default_rng(0)
STORED = RNG.integers(-500, 500, (20, 12)).astype("i2")
STORED[:, 4] = -32768
PACKING = {"scale_factor": 0.01, "add_offset": 300.0, "_FillValue": -32768}
VALUES = np.where(STORED == -32768, np.nan, STORED * 0.01 + 300)
PACKED = xr.Dataset({"T": (("run", "x"), STORED, PACKING)})


def packed_zarr(path, name=None, **layout):
    return zarr.create_array(path, name=name, data=STORED, attributes=PACKING, **layout)


def packed_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("T", data=STORED).attrs.update({key: [value] for key, value in PACKING.items()})


PACKERS = {
    "lone.zarr": packed_zarr,
    "nested.zarr": lambda path: packed_zarr(path, "ocean/T", dimension_names=("run", "x")),
    "format 2.zarr": lambda path: PACKED.to_zarr(path, zarr_format=2),
    "format 3.zarr": lambda path: PACKED.to_zarr(path, zarr_format=3),
    "plain.h5": packed_hdf5,
    "netcdf.h5": lambda path: PACKED.to_netcdf(path, engine="netcdf4"),
    "subgroup.nc": lambda path: PACKED.to_netcdf(path, group="ocean", engine="h5netcdf"),
    "classic.nc": lambda path: PACKED.to_netcdf(path, engine="scipy"),
    "cdf5.nc": lambda path: PACKED.to_netcdf(path, engine="netcdf4", format="NETCDF3_64BIT_DATA"),
}


@pytest.mark.parametrize("name", PACKERS)
def test_packed_values_are_decoded(tmp_path, name):
    PACKERS[name](tmp_path / name)
    data = read(tmp_path / name)
    np.testing.assert_allclose(data.to_numpy(), VALUES, rtol=1e-12)
    assert not any(getattr(part, "attrs", None) for part in data.columns.parts)


def test_packed_values_beside_an_array_without_dimensions_and_in_objects(tmp_path):
    packed_zarr(tmp_path / "a.zarr", "T", dimension_names=("run", "x"))
    zarr.create_array(tmp_path / "a.zarr", name="W", data=VALUES[:, 0])
    np.testing.assert_allclose(read(tmp_path / "a.zarr").to_numpy(), np.c_[VALUES, VALUES[:, 0]])
    packed_hdf5(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", "a") as file:
        for data in (PACKED, file, file["T"], tmp_path / "a.h5", list(np.ma.masked_equal(STORED, -32768) * 0.01 + 300)):
            np.testing.assert_allclose(read(data).to_numpy(), VALUES)


DATA = RNG.random((100, 12))


def half_zarr(path, **layout):
    zarr.create_array(path, shape=DATA.shape, dtype="f8", **layout)[:43] = DATA[:43]


def half_hdf5(path, **layout):
    with h5py.File(path, "w") as file:
        file.create_dataset("Q", DATA.shape, "f8", **layout)[:43] = DATA[:43]


def half_virtual(path):
    half_hdf5(path.with_name("first.h5"))
    layout = h5py.VirtualLayout(DATA.shape, "f8")
    layout[:43] = h5py.VirtualSource("first.h5", "Q", DATA.shape)[:43]
    layout[43:] = h5py.VirtualSource("gone.h5", "Q", (57, 12))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("Q", layout)


def half_netcdf(path, kind="NETCDF4"):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.createDimension("run", 100), file.createDimension("x", 12)
        file.createVariable("Q", "f8", ("run", "x"))[:43] = DATA[:43]


HALVES = {
    "default.zarr": half_zarr,
    "bands.zarr": lambda path: half_zarr(path, chunks=(20, 5)),
    "wrapped shards.zarr": lambda path: half_zarr(
        path, chunks=(50, 12), serializer=ShardingCodec(chunk_shape=(1, 12)), compressors=[Crc32cCodec()]
    ),
    "contiguous.h5": half_hdf5,
    "rows.h5": lambda path: half_hdf5(path, chunks=(1, 12)),
    "bands.h5": lambda path: half_hdf5(path, chunks=(20, 4), fillvalue=-1),
    "virtual.h5": half_virtual,
    "new.nc": half_netcdf,
    "old.nc": lambda path: half_netcdf(path, "NETCDF3_CLASSIC"),
}


@pytest.mark.parametrize("name", HALVES)
def test_unwritten_rows_are_named_dropped_or_taken_as_failed(tmp_path, name):
    HALVES[name](path := tmp_path / name)
    with pytest.raises(PlomError, match=r"rows 43 to 99\b.*--missing failed"):
        PLoM().fit(path)
    np.testing.assert_array_equal(read(path, missing="drop-rows").to_numpy(), DATA[:43])
    data = read([DATA[:, :2], path], missing="failed")
    assert np.isnan(data.to_numpy()[43:, 2:14]).all() and np.flatnonzero(data.failed).tolist() == [*range(43, 100)]


def test_xarray_does_not_hide_unwritten_rows(tmp_path):
    half_netcdf(tmp_path / "a.nc")
    with xr.open_dataset(tmp_path / "a.nc") as opened:
        np.testing.assert_array_equal(read(opened, missing="drop-rows").to_numpy(), DATA[:43])


def test_rows_that_really_are_zero(tmp_path):
    values = DATA * (np.arange(100) % 9 > 0)[:, None]
    zarr.create_array(tmp_path / "a.zarr", data=values, chunks=(1, 12))
    data = read(tmp_path / "a.zarr", accept_fill=True)
    np.testing.assert_array_equal(read(data, rows="0:50").to_numpy(), values[:50])
    zarr.create_array(tmp_path / "flags.zarr", data=values[:, :2] > 0.5)
    assert read(tmp_path / "flags.zarr").shape == (100, 2)


def test_a_zip_of_the_stores_folder(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=DATA)
    np.testing.assert_array_equal(read(shutil.make_archive(tmp_path / "b", "zip", tmp_path, "a.zarr")).to_numpy(), DATA)


def test_twelve_bit_integers_and_links_to_other_files(tmp_path):
    twelve = h5py.h5t.STD_I16LE.copy()
    twelve.set_precision(12), twelve.set_offset(2)
    with h5py.File(tmp_path / "other.h5", "w") as file:
        h5py.h5d.create(file.id, b"Q", twelve, h5py.h5s.create_simple((20, 4)))
        file["Q"][...] = STORED[:, :4]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["linked"], file["lost"] = h5py.ExternalLink("other.h5", "Q"), h5py.ExternalLink("gone.h5", "Q")
    data = read(tmp_path / "a.h5")
    np.testing.assert_array_equal(data.to_numpy(), STORED[:, :4])
    assert "'lost'" in data.notes[0]


def test_matlabs_objects_are_not_numbers(tmp_path):
    def element(kind, content):
        return np.array([kind, len(content)], "<u4").tobytes() + content.ljust(-(-len(content) // 8) * 8, b"\0")

    def words(*values):
        return np.array(values, "<u4").tobytes()

    handle = (
        element(6, words(13, 0))
        + element(5, words(6, 1))
        + element(1, b"")
        + element(6, words(0xDD000000, 2, 1, 1, 1, 1))
    )
    opaque = (
        element(6, words(17, 0))
        + element(1, b"runs")
        + element(1, b"MCOS")
        + element(1, b"table")
        + element(14, handle)
    )
    for name, others in (("beside.mat", {"Q": DATA[:6]}), ("alone.mat", {})):
        scipy.io.savemat(tmp_path / name, others)
        with open(tmp_path / name, "ab") as file:
            file.write(element(14, opaque))
    data = read(tmp_path / "beside.mat")
    assert data.shape == (6, 12) and "'runs'" in data.notes[0]
    with pytest.raises(PlomError, match="writetable"):
        read(tmp_path / "alone.mat")


def test_words_beside_arrays_are_categories_and_an_index_is_named(tmp_path):
    material = np.array(["steel", "oak"] * 50)
    dataset = xr.Dataset({"material": ("run", material), "Q": (("run", "x"), DATA)})
    dataset.to_netcdf(tmp_path / "a.nc"), dataset.to_netcdf(tmp_path / "old.nc", engine="scipy")
    np.savez(tmp_path / "a.npz", material=material, Q=DATA)
    for given in (dataset, {"material": list(material), "Q": DATA}, *tmp_path.iterdir()):
        data = read(given, columns=["material", "Q"])
        assert data.columns.categories == {0: ["oak", "steel"]}
        assert data.columns.to_xarray(data.to_numpy(), range(13)).material.values.tolist() == material.tolist()
    pd.DataFrame(DATA).add_prefix("c").set_index("c0").to_parquet(tmp_path / "a.parquet")
    assert "index of a.parquet: 'c0'" in read(tmp_path / "a.parquet").notes[0]


def test_a_result_is_not_data(tmp_path):
    PLoM().fit(DATA[:20, :2]).sample(20).save(tmp_path / "run.zarr")
    with pytest.raises(PlomError, match="plomdist export"):
        read(tmp_path / "run.zarr")
