import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from tests.cuda.device import N_ROWS
from tests.oracles import naive

RULES = [(0, 40, False), (2, (0, 2, 5), False), (3, 4, True), (4, 30, True), (4, 30, False),
    (6, 1, False)]  # fmt: skip


@pytest.mark.parametrize(("feature", "threshold", "default_left"), RULES)
def test_split_is_stable(gpu, feature, threshold, default_left):
    rng = np.random.default_rng(feature)
    for rows in None, rng.integers(0, N_ROWS, 2 * N_ROWS):
        sides = gpu.split(feature, threshold, rows=rows, default_left=default_left)
        np.testing.assert_equal(sides, naive.split(gpu, feature, threshold, rows, default_left))
        assert all(side.dtype == np.int32 and len(side) for side in sides)


@pytest.mark.parametrize("size", [0, 1, 3, 4, 5, 31, 32, 33, 1023, 1024, 1025])
def test_sizes_around_a_warp_and_a_block(gpu, size):
    rows = np.random.default_rng(size).integers(0, N_ROWS, size)
    middle = gpu.bin_mappers[0].n_bins // 2
    np.testing.assert_equal(gpu.split(0, middle, rows=rows), naive.split(gpu, 0, middle, rows))


@pytest.mark.parametrize("sampled", [False, True])
def test_a_partition_is_the_cpus(cpu, gpu, sampled):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, N_ROWS, N_ROWS // 2) if sampled else None
    ours, theirs = (gb.Partition(ds, rows=rows) for ds in (gpu, cpu))
    assert_array_equal(ours.rows(0), theirs.rows(0))
    for leaf, (feature, threshold, left) in zip(
        [0, 1, 0, 2, 2, 4, 0], RULES + RULES[:1], strict=True
    ):
        for partition in ours, theirs:
            partition.split(leaf, gb.Split(feature, threshold, default_left=left))
    assert 0 in ours.leaf_sizes
    for leaf in range(theirs.n_leaves):
        assert_array_equal(ours.rows(leaf), theirs.rows(leaf), strict=True)
    assert_array_equal(ours.leaf_index(), theirs.leaf_index(), strict=True)
    floats, integers = rng.normal(size=(N_ROWS, 3)), rng.integers(-(2**40), 2**40, N_ROWS)
    assert_allclose(ours.sums(floats), theirs.sums(floats), atol=1e-8)
    assert_array_equal(ours.sums(integers), theirs.sums(integers), strict=True)


def test_rows_can_stay_on_the_device(cpu, gpu):
    left, right = gpu.split(0, 40, on_device=True)
    assert right.__cuda_array_interface__["typestr"] == "<i4"
    expected = cpu.split(4, 30, rows=cpu.split(0, 40)[0])
    np.testing.assert_equal(gpu.split(4, 30, rows=left), expected)
    partition = gb.Partition(gpu, rows=right)
    assert_array_equal(partition.rows(0, on_device=True), cpu.split(0, 40)[1])
    assert partition.leaf_index(on_device=True).shape == (N_ROWS,)
    assert type(cpu.split(0, 40, on_device=True)[0]) is np.ndarray
