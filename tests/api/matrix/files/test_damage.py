"""A damaged file gives a clear error in little memory, or else a matrix that works."""

import tracemalloc

import numpy as np
import pytest

import gbjit as gb
from tests.api.matrix.files.samples import path_of

pytestmark = pytest.mark.parametrize(
    "content",
    [path_of("rank", "1.6.2"), path_of("multi", "3.2.0"), path_of("frame", "3.4.1")],
    ids=lambda path: path.stem,
    indirect=True,
)


@pytest.fixture
def content(request):
    gb.DMatrix(request.param)  # importing and compiling take memory too
    return request.param.read_bytes()


@pytest.fixture
def loads(tmp_path):
    path = tmp_path / "damaged"

    def loads(content):
        path.write_bytes(content)
        tracemalloc.start()
        try:
            dm = gb.DMatrix(path)
        except ValueError as error:
            assert str(error).removeprefix("in ").startswith(str(path))
            return False
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 4 << 20
        dm.get_data().check_format()
        assert dm.get_data().has_canonical_format and np.isfinite(dm.get_data().data).all()
        assert dm.slice_col(2, 0).nnz + dm.slice_col(2, 1).nnz == dm.nnz
        return True

    return loads


def test_no_prefix_and_no_longer_file_loads(content, loads):
    assert loads(content) and not loads(content + b"\0")
    assert not any(loads(content[:size]) for size in range(len(content)))


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("size", [2**60, 2**64 - 1, 2**31 - 1, 0])
@pytest.mark.slow
def test_a_wrong_size_anywhere(content, loads, size, order):
    patch = size.to_bytes(8, order)
    results = [loads(content[:at] + patch + content[at + 8 :]) for at in range(len(content) - 7)]
    assert results.count(False) > len(results) / 3


@pytest.mark.slow
def test_a_wrong_byte_anywhere(content, loads):
    results = set()
    for at, byte in enumerate(content):
        for wrong in byte ^ 1, 0x7F, 0xFF:
            results.add(loads(content[:at] + bytes([wrong]) + content[at + 1 :]))
    assert results == {True, False}


@pytest.mark.parametrize("size", [1, 4, 11])
def test_a_file_cut_within_its_token_is_named(content, tmp_path, size):
    (tmp_path / "damaged").write_bytes(content[:size])
    with pytest.raises(ValueError, match="damaged is corrupt: it is cut short"):
        gb.DMatrix(tmp_path / "damaged")


def test_an_index_past_the_width_is_named(content, tmp_path):
    (tmp_path / "damaged").write_bytes(content[:-8] + b"\x09" + content[-7:])
    with pytest.raises(ValueError, match="damaged is corrupt: its indices array holds 9, outside"):
        gb.DMatrix(tmp_path / "damaged")
