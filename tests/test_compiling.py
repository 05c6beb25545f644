"""Cached machine code is used only by the sources and the processor type that it was made for."""

import shutil
import sys
from pathlib import Path

import pytest
from processes import finish, namespaces, started, succeed

import plomdist

KERNEL = """
from plomdist.compiling import compiled
from plomdist.constant import LANES

@compiled
def lanes(x):
    return LANES * x
"""
# Prints the result, and whether it came from the cache.
PROBE = [sys.executable, "-B", "-c", "from plomdist.kernel import lanes; print(lanes(1), len(lanes.stats.cache_hits))"]


@pytest.fixture
def package(tmp_path):
    """A kernel whose constant lies in another file, as the width of a vector does."""
    folder = tmp_path / "plomdist"
    folder.mkdir()
    shutil.copy(Path(plomdist.__file__).with_name("compiling.py"), folder)
    (folder / "__init__.py").touch()
    (folder / "kernel.py").write_text(KERNEL)
    (folder / "constant.py").write_text("import os\nLANES = 16 if 'NUMBA_CPU_NAME' in os.environ else 32\n")
    return folder


def test_a_change_to_an_imported_file_or_a_damaged_cache_recompiles(package):
    assert [succeed(PROBE, package.parent) for _ in range(2)] == ["32 0\n", "32 1\n"]
    (package / "constant.py").write_text("LANES = 8\n")
    assert succeed(PROBE, package.parent) == "8 0\n"
    for file in package.glob("__pycache__/*.nbi"):
        file.write_bytes(b"")
    assert [succeed(PROBE, package.parent) for _ in range(2)] == ["8 0\n", "8 1\n"]


def test_two_processor_types_that_compile_at_once_share_no_file(package):
    generic = {"NUMBA_CPU_NAME": "generic"}
    for hits in range(2):
        with started(PROBE, package.parent) as first, started(PROBE, package.parent, generic) as second:
            assert [finish(first).stdout, finish(second).stdout] == [f"32 {hits}\n", f"16 {hits}\n"]
    assert len(list(package.glob("__pycache__/*.nbi"))) == 2  # with one index, both may claim the same data file


def test_a_read_only_install_and_home_cost_only_time(package):
    home = package.parent
    with namespaces("--mount") as (inside, _):
        succeed([*inside, "mount", "--bind", "-o", "ro", home, home])
        env = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "PYTHONPATH": str(home)}
        assert succeed([*inside, *PROBE], env=env) == "32 0\n"
    assert not any(home.rglob("*.nbi"))
