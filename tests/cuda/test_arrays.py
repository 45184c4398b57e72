"""Inputs that already lie on the device."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
import gbjit.sklearn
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
    stats, waited, wait = Foreign(np.ones(N_ROWS), stream=2), [], runtime.gpu().wait
    monkeypatch.setattr(runtime.gpu(), "wait", lambda stream=None: waited.append(stream) or wait())
    gpu.construct_histograms(stats)
    assert waited[0] == 2


def test_host_rows_may_change_once_a_call_returns(gpu, monkeypatch):
    device, queued = runtime.gpu(), []
    copy, wait = device.copy, device.wait

    def finish():  # a copy from pinned memory may be this late
        while queued:
            copy(*queued.pop(0))
        wait()

    monkeypatch.setattr(device, "copy", lambda *arguments: queued.append(arguments))
    monkeypatch.setattr(device, "wait", finish)
    partition = gb.Partition(gpu, rows=(rows := np.arange(9, dtype=np.int32)))
    rows[:] = 7
    assert_array_equal(partition.rows(0), np.arange(9))


@pytest.mark.parametrize("kind", ["GBJitRegressor", "GBJitClassifier"])
def test_estimators_take_device_arrays(stats, kind):
    X, model = stats[:150].copy(), getattr(gbjit.sklearn, kind)(n_estimators=2)
    given = X, X[:, 0] > 0, np.abs(X[:, 1])
    expected = model.fit(*given[:2], sample_weight=given[2]).predict(X, raw_score=True)
    X, y, weight = map(Foreign, given)
    model.fit(X, y, sample_weight=weight, eval_set=[(X, y)])
    assert_array_equal(model.predict(X, raw_score=True), expected)


def test_features_and_lists_of_batches(cpu, stats):
    chosen, X = np.array([2]), np.abs(stats[:150])
    assert_array_equal(*(cpu.construct_histograms(stats, features=f) for f in (Foreign(chosen), 2)))
    ds = gb.Dataset([Foreign(X), Foreign(X)], categorical_feature=Foreign(chosen))
    expected = gb.Dataset([X, X], categorical_feature=chosen)
    assert_array_equal(ds.feature_bins(2), expected.feature_bins(2))


def test_a_view_that_its_own_library_cannot_download(stats):
    class Declining(Foreign):
        def __array__(self, *args, **options):
            raise NotImplementedError

    ds = gb.Dataset(stats, Declining(stats[::-1, 0]))
    assert_array_equal(ds.info.label, stats[::-1, 0])


def test_a_short_column_beside_a_device_one_is_named(gpu, stats):
    with pytest.raises(ValueError, match=r"stats\[1\] has shape \(5,\)"):
        gpu.construct_histograms((Foreign(stats), np.ones(5)))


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
