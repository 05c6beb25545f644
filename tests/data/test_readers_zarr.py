import pickle
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from test_readers import BOTH, FIELDS, Q, W, assert_reads
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, TransposeCodec, ZstdCodec

from plomdist import PlomError, read
from plomdist.errors import UnreachableError

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

LAYOUTS = [
    {"chunks": (1, 21)},
    {"chunks": (9, 1), "compressors": None},
    {"chunks": (4, 6), "compressors": [GzipCodec(), Crc32cCodec()]},
    {"chunks": (4, 6), "compressors": [Crc32cCodec(), ZstdCodec()]},
    {"chunks": (4, 6), "compressors": [Crc32cCodec()], "serializer": BytesCodec(endian="big")},
    {"chunks": (4, 6), "compressors": [BloscCodec()], "chunk_key_encoding": {"name": "v2", "separator": "."}},
    {"chunks": (4, 6), "filters": [TransposeCodec(order=(1, 0))]},
    {"chunks": (2, 3), "shards": (4, 12)},
    {"chunks": (2, 3), "shards": {"shape": (4, 12), "index_location": "start"}, "compressors": None},
    {"chunks": (4, 6), "zarr_format": 2},
    {"chunks": (4, 6), "zarr_format": 2, "order": "F", "compressors": None},
    {"chunks": (4, 6), "zarr_format": 2, "order": "F", "compressors": numcodecs.Zlib()},
    {"chunks": (4, 6), "zarr_format": 2, "filters": [numcodecs.Shuffle(8)]},
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout(tmp_path, layout):
    zarr.create_array(tmp_path / "a.zarr", data=BOTH, **layout)
    assert_reads(read(tmp_path / "a.zarr"), BOTH)
    assert_reads(read(tmp_path / "a.zarr", samples_in_columns=True), BOTH.T)


def test_chunks_of_several_sizes(tmp_path):
    pytest.importorskip("zarr", "3.2")
    with zarr.config.set({"array.rectilinear_chunks": True}):
        zarr.create_array(tmp_path / "a.zarr", data=BOTH, chunks=[[2, 7], [5, 16]])
    assert_reads(read(tmp_path / "a.zarr"), BOTH)


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.tuples(st.integers(3, 10), st.integers(1, 5), st.integers(2, 6)), st.booleans())
def test_any_chunking_of_a_field(tmp_path_factory, chunks, sharded):
    path = tmp_path_factory.mktemp("field") / "a.zarr"
    shards = tuple(2 * side for side in chunks) if sharded else None
    zarr.create_array(path, data=Q.astype("f4"), chunks=chunks, shards=shards)
    assert_reads(read(path), Q.astype("f4").reshape(9, -1))


def test_open_arrays_and_zip_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relative = read(zarr.create_array("a.zarr", data=BOTH, filters=[TransposeCodec(order=(1, 0))]))
    monkeypatch.chdir("/")
    assert_reads(relative, BOTH)
    assert_reads(read(zarr.array(BOTH, chunks=(3, 3))), BOTH)
    assert_reads(read(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "a.zarr")), BOTH)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_groups_keep_their_labels(tmp_path, zarr_format):
    FIELDS.to_zarr(tmp_path / "a.zarr", zarr_format=zarr_format)
    data = read(tmp_path / "a.zarr")
    assert_reads(data, BOTH)
    xr.testing.assert_identical(data.columns.to_xarray(data.to_numpy(), np.arange(21)), FIELDS)


def test_packed_values_are_unpacked(tmp_path):
    packing = {"dtype": "i2", "scale_factor": 0.001, "_FillValue": -1}
    FIELDS.to_zarr(tmp_path / "a.zarr", encoding={"Q": packing})
    assert np.allclose(read(tmp_path / "a.zarr").to_numpy(), BOTH, atol=5e-4)


def half_written(path, **layout):
    array = zarr.create_array(path, shape=BOTH.shape, dtype="f8", chunks=(1, 7), **layout)
    array[:3], array[4:6] = BOTH[:3], BOTH[4:6]
    return array


@pytest.mark.parametrize("layout", [{}, {"shards": (4, 14)}, {"zarr_format": 2}], ids=str)
def test_half_written_stores(tmp_path, layout):
    path = tmp_path / "a.zarr"
    array = half_written(path, **layout)
    with pytest.raises(PlomError, match=r"a.zarr, rows 3, 6 to 8 .* never have been written"):
        read(path)
    assert_reads(read(path, accept_fill=True), array[:])
    assert_reads(read(path, missing="drop-rows"), BOTH[[0, 1, 2, 4, 5]])
    assert_reads(read(path, rows="0:3"), BOTH[:3])

    values = BOTH.copy()
    values[:, 7:14] = 0  # absent in every row: constants
    array[:] = values
    assert_reads(read(path), values)
    array[5, :7] = values[5, :7] = 0
    with pytest.raises(PlomError, match=r"a.zarr, row 5 .* --accept-fill"):
        read(path)
    assert_reads(read(path, accept_fill=True), values)
    assert_reads(read(path, drop="0:7"), values[:, 7:])


def test_one_array_of_a_group_half_written(tmp_path):
    group = zarr.create_group(tmp_path / "a.zarr")
    half_written(tmp_path / "a.zarr" / "Q")
    group.create_array("W", data=W)
    with pytest.raises(PlomError, match="rows 3, 6 to 8"):
        read(tmp_path / "a.zarr")


def test_a_store_that_a_worker_cannot_see_is_never_read_as_zeros(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=BOTH)
    window = pickle.dumps(read(tmp_path / "a.zarr").source.window(slice(None), slice(None)))
    shutil.rmtree(tmp_path / "a.zarr")
    with pytest.raises(UnreachableError, match=r"a.zarr cannot be found"):
        pickle.loads(window)()


@pytest.mark.parametrize("compressors", [None, "auto", [Crc32cCodec()]], ids=str)
def test_a_cut_chunk_is_refused(tmp_path, compressors):
    zarr.create_array(tmp_path / "a.zarr", data=BOTH, chunks=(3, 21), compressors=compressors)
    chunk = tmp_path / "a.zarr/c/1/0"
    chunk.write_bytes(chunk.read_bytes()[:-40])
    with pytest.raises(PlomError, match=r"a\.zarr"):
        read(tmp_path / "a.zarr").to_numpy()


def test_a_chunk_of_another_size_is_refused(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=BOTH, chunks=(3, 21))
    (tmp_path / "a.zarr/c/1/0").write_bytes(numcodecs.Zstd().encode(BOTH[:2]))
    with pytest.raises(PlomError, match=r"a\.zarr"):
        read(tmp_path / "a.zarr").to_numpy()


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def test_remote_stores(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=BOTH, chunks=(4, 11))
    half_written(tmp_path / "half.zarr")
    FIELDS.to_zarr(tmp_path / "group.zarr")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=tmp_path), False) as server:
        server.request_queue_size = 128
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert_reads(read(f"{url}/a.zarr"), BOTH)
            assert_reads(read(f"{url}/group.zarr"), BOTH)
            with pytest.raises(PlomError, match="rows 3, 6 to 8"):
                read(f"{url}/half.zarr")
            with pytest.raises(PlomError, match="not a zarr store"):
                read(f"{url}/none.zarr")
        finally:
            server.shutdown()
