"""Inputs that already lie on the device."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.kernels.cuda import runtime
from tests.cuda.device import N_ROWS, Foreign, needs_gpu

LAYOUTS = {
    "C": lambda a: a.copy(),
    "Fortran": np.asfortranarray,
    "column": lambda a: a.copy()[:, 1],
    "backwards": lambda a: a.copy()[::-1, ::-2],
    "float16": lambda a: a.astype(np.float16),
    "big-endian": lambda a: a.astype(">f4"),
    "int16": lambda a: a.astype(np.int16),
    "bool": lambda a: a > 0,
}


@pytest.fixture(scope="module")
def stats():
    return np.random.default_rng(0).integers(-99, 99, (N_ROWS, 3)).astype(np.float32)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_statistics_in_any_layout(cpu, gpu, stats, layout):
    given = LAYOUTS[layout](stats)
    expected = cpu.construct_histograms(given)
    for ds in gpu, cpu:
        assert_array_equal(ds.construct_histograms(Foreign(given)), expected, strict=True)


def test_columns_from_both_sides(cpu, gpu, stats):
    hist = gpu.construct_histograms((Foreign(stats[:, 0].astype(np.int8)), stats[:, 1:]))
    assert_array_equal(hist, cpu.construct_histograms(stats))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8, bool])
def test_rows_of_any_dtype(cpu, gpu, dtype):
    rows = np.random.default_rng(0).integers(0, 3, N_ROWS).astype(dtype)[::-1]
    np.testing.assert_equal(gpu.split(0, 40, rows=Foreign(rows)), cpu.split(0, 40, rows=rows))


def test_a_table_and_its_fields(stats):
    given = {"X": stats, "label": stats[:, 0], "weight": np.abs(stats[:, 1])}
    ds = gb.Dataset(**{name: Foreign(array) for name, array in given.items()}, device="cuda")
    assert_array_equal(ds.feature_bins(2), gb.Dataset(stats).feature_bins(2))
    assert_array_equal(ds.info.label, given["label"])
    assert_array_equal(ds.info.weight, given["weight"])


@pytest.mark.parametrize(
    ("rows", "error"),
    [([0, N_ROWS], IndexError), ([-1], IndexError), ([2**32], IndexError), ([0.5], TypeError),
        ([True], ValueError), ([[0]], ValueError)],
)  # fmt: skip
def test_bad_rows_get_the_cpus_message(cpu, gpu, rows, error):
    with pytest.raises(error) as expected:
        cpu.split(0, 40, rows=np.array(rows))
    with pytest.raises(error) as found:
        gpu.split(0, 40, rows=Foreign(np.array(rows)))
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"shape": (5,)}, ValueError, "one line for each"),
        ({"typestr": "<c8"}, TypeError, "real numbers"),
        ({"mask": 1}, TypeError, "masked"),
        ({"data": (0, False)}, ValueError, "does not lie on the first visible GPU"),
    ],
)
def test_bad_statistics(gpu, changes, error, message):
    with pytest.raises(error, match=message):
        gpu.construct_histograms(Foreign(np.ones(N_ROWS), **changes))


def test_a_named_stream_is_waited_for(gpu, monkeypatch):
    waited, wait = [], runtime.gpu().wait
    monkeypatch.setattr(runtime.gpu(), "wait", lambda stream=None: waited.append(stream) or wait())
    gpu.construct_histograms(Foreign(np.ones(N_ROWS), stream=2))
    assert waited[0] == 2


@needs_gpu
def test_cupy_on_a_busy_stream(cpu, gpu):
    cupy, expected = pytest.importorskip("cupy"), cpu.construct_histograms(np.full(N_ROWS, 2.0))
    stats, busy = cupy.ones(N_ROWS), cupy.ones(2**28)
    gpu.construct_histograms(stats)  # compiles
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(100):
            busy += 1
        stats += 1
        assert_array_equal(gpu.construct_histograms(stats), expected)
    left = cupy.asarray(gpu.split(0, 40, on_device=True)[0])
    assert_array_equal(left.get(), cpu.split(0, 40)[0])


@needs_gpu
def test_torch_on_a_busy_stream(cpu, gpu):
    torch, expected = pytest.importorskip("torch"), cpu.construct_histograms(np.full(N_ROWS, 2.0))
    stats, busy = torch.ones(N_ROWS, device="cuda"), torch.ones(2**28, device="cuda")
    gpu.construct_histograms(stats)  # compiles
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(100):
            busy += 1
        stats += 1
        assert_array_equal(gpu.construct_histograms(stats), expected)
    left = torch.as_tensor(gpu.split(0, 40, on_device=True)[0], device="cuda")
    assert_array_equal(left.cpu().numpy(), cpu.split(0, 40)[0])
