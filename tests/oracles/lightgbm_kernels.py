"""Call LightGBM's own ConstructHistograms and Split, as an oracle and as a timing peer.

LightGBM has no public call for either, but its Linux wheel exports the C++ symbols. This
module reaches them with ctypes, so it depends on that wheel's object layout and refuses any
other version or platform.
"""

from __future__ import annotations

import ctypes as ct
import platform
import sys

import lightgbm as lgb
import numpy as np
from lightgbm.basic import _LIB

VERSION = "4.7.0"
HAS_SYMBOLS = sys.platform == "linux" and platform.machine() == "x86_64"
PARITY = {"enable_bundle": False, "feature_pre_filter": False, "verbose": -1}
_DATASET = "_ZNK8LightGBM7Dataset"
_FLAGS = "RKSt6vectorIaSaIaEE"
_STATE = "PNS_19TrainingShareStatesE"


class _Vector(ct.Structure):
    """A libstdc++ vector that borrows a NumPy array; the caller keeps the array alive."""

    _fields_ = [("begin", ct.c_size_t), ("end", ct.c_size_t), ("capacity", ct.c_size_t)]

    @classmethod
    def over(cls, array: np.ndarray) -> _Vector:
        end = array.ctypes.data + array.nbytes
        return cls(array.ctypes.data, end, end)


class _ShareState(ct.Structure):
    _fields_ = [
        ("n_threads", ct.c_int),
        ("col_wise", ct.c_bool),
        ("constant_hessian", ct.c_bool),
        ("bag", ct.c_void_p),
        ("bag_size", ct.c_int),
        ("feature_offsets", _Vector),
        ("total_bins", ct.c_int),
    ]


class _Partition(ct.Structure):
    _fields_ = [
        ("n_rows", ct.c_int),
        ("n_leaves", ct.c_int),
        ("leaf_tables_and_rows", _Vector * 3),
        ("bag", ct.c_void_p),
        ("bag_size", ct.c_int),
        ("padding", ct.c_int),
        ("n_threads", ct.c_int),
        ("min_block", ct.c_int),
        ("scratch", _Vector * 7),
    ]


def _at(array: np.ndarray | None, dtype: type) -> ct.c_void_p:
    if array is None:
        return ct.c_void_p()
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"expected a contiguous {dtype.__name__} array, got {array.dtype}")
    return ct.c_void_p(array.ctypes.data)


class LightGBMKernels:
    """The kernels of one `lightgbm.Dataset`, in its row-wise or column-wise mode.

    Features are LightGBM's inner indices: they equal column numbers only when no column is
    dropped or bundled (`PARITY`, no all-zero column).
    """

    def __init__(self, dataset: lgb.Dataset, *, col_wise: bool, n_threads: int) -> None:
        if lgb.__version__ != VERSION or not HAS_SYMBOLS:
            raise RuntimeError(f"needs lightgbm {VERSION} for Linux on x86-64")
        self._dataset = dataset.construct()
        self._handle = dataset._handle
        self._n_threads = n_threads
        n_rows = self._n_rows = dataset.num_data()
        self._all_features = np.ones(dataset.num_feature(), np.int8)
        self._used = _Vector.over(self._all_features)
        self._ordered = np.empty((2, n_rows), np.float32)

        _LIB.OMP_SET_NUM_THREADS(n_threads)
        make = _LIB[f"{_DATASET}14GetShareStatesILb0ELi0EEE{_STATE}PfS4_{_FLAGS}bbbi"]
        make.restype = ct.POINTER(_ShareState)
        self._state = make(
            self._handle, None, None, ct.byref(self._used), False, col_wise, not col_wise, 4
        )
        state = self._state.contents
        state.n_threads = n_threads
        _LIB[f"{_DATASET}9InitTrainE{_FLAGS}{_STATE}"](
            self._handle, ct.byref(self._used), self._state
        )
        span = state.feature_offsets
        raw = ct.string_at(span.begin, span.end - span.begin)
        #: First histogram row of each feature. A feature whose most frequent bin is 0 has no
        #: row for it; any other feature's most frequent bin is right only after FixHistogram.
        self.offsets = np.frombuffer(raw, np.uint32).astype(np.int64)
        self._histogram = np.zeros((state.total_bins + 64, 2))

        self._tables = [np.zeros(2, np.int32), np.zeros(2, np.int32), np.empty(n_rows, np.int32)]
        self._scratch = [np.empty(n, np.int32) for n in [n_rows] * 2 + [n_threads] * 5]
        self._partition = _Partition(
            n_rows=n_rows,
            n_leaves=2,
            leaf_tables_and_rows=tuple(map(_Vector.over, self._tables)),
            n_threads=n_threads,
            min_block=512,
            scratch=tuple(map(_Vector.over, self._scratch)),
        )

    def histograms(
        self, grad: np.ndarray, hess: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Return (gradient, hessian) sums per bin, in a buffer that the next call reuses."""
        _LIB.OMP_SET_NUM_THREADS(self._n_threads)
        build = _LIB[
            f"{_DATASET}24ConstructHistogramsInnerILb{int(rows is not None)}ELb1ELb0ELi0EEEv"
            f"{_FLAGS}PKiiPKfSA_PfSB_{_STATE}Pd"
        ]
        build(
            self._handle,
            ct.byref(self._used),
            _at(rows, np.int32),
            self._n_rows if rows is None else len(rows),
            _at(grad, np.float32),
            _at(hess, np.float32),
            _at(self._ordered[0], np.float32),
            _at(self._ordered[1], np.float32),
            self._state,
            _at(self._histogram, np.float64),
        )
        return self._histogram

    def fix_histogram(self, feature: int, grad_total: float, hess_total: float) -> None:
        """Fill in one feature's most frequent bin, in the buffer that `histograms` returned."""
        _LIB[f"{_DATASET}12FixHistogramEiddPd"](
            self._handle, feature, ct.c_double(grad_total), ct.c_double(hess_total),
            _at(self._histogram[self.offsets[feature] :], np.float64),
        )  # fmt: skip

    def load_rows(self, rows: np.ndarray) -> None:
        """Set the ascending rows that the next `split` divides. Leave this out of timings."""
        _, counts, stored = self._tables
        counts[:] = len(rows), 0
        stored[: len(rows)] = rows

    def split(
        self, feature: int, threshold: int | list[int], default_left: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Divide the loaded rows after a bin, or by a list of the bins that go left.

        The results are views of one buffer.
        """
        words = [threshold]
        if isinstance(threshold, list):
            words = [0] * (max(threshold, default=0) // 32 + 1)
            for bin in threshold:
                words[bin // 32] |= 1 << bin % 32
        _LIB.OMP_SET_NUM_THREADS(self._n_threads)
        _LIB["_ZN8LightGBM13DataPartition5SplitEiPKNS_7DatasetEiPKjibi"](
            ct.byref(self._partition), 0, self._handle, feature,
            (ct.c_uint32 * len(words))(*words), len(words), default_left, 1,
        )  # fmt: skip
        _, (n_left, n_right), stored = self._tables
        return stored[:n_left], stored[n_left : n_left + n_right]


def assert_same_sums(ds, hist, peer, stats, rows):
    """`peer` must be unbundled, so that its features are our usable ones, in order."""
    usable = [(j, mapper) for j, mapper in enumerate(ds.bin_mappers) if mapper.n_bins]
    for k in range(0, len(stats), 2):
        theirs = peer.histograms(stats[k], stats[k + 1], rows)
        for inner, (j, mapper) in enumerate(usable):
            # LightGBM's kernel leaves the most frequent bin out, and has no line for it if it is 0.
            bins = np.delete(np.arange(mapper.n_bins), mapper.most_freq_bin)
            lines = peer.offsets[inner] + bins - (mapper.most_freq_bin == 0)
            np.testing.assert_allclose(
                hist[ds.bin_offsets[j] + bins, k : k + 2], theirs[lines], 1e-12
            )
