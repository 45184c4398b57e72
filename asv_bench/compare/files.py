"""Datasets from text files, beside LightGBM's loader."""

import tempfile
from functools import partial
from pathlib import Path

import lightgbm as lgb
import numpy as np
from sklearn.datasets import load_svmlight_file

import gbjit as gb
from asv_bench.benchmarks.files import write_csv, write_libsvm
from asv_bench.compare.timing import Contest
from tests.oracles.lightgbm_bins import assert_same_bins
from tests.oracles.lightgbm_kernels import PARITY

CASES = (
    ("CSV, 1M x 28", write_csv, lambda path: np.loadtxt(path, delimiter=",")[:, 1:], 2),
    ("LibSVM, 1M x 1,000", write_libsvm, lambda path: load_svmlight_file(path)[0], 1.5),
)


def text_files(n_threads):
    for name, write, load, target in CASES:
        with tempfile.TemporaryDirectory() as folder:
            write(path := str(Path(folder, "data")))
            ours = partial(gb.Dataset, path, n_threads=n_threads)
            # LightGBM's loader misrounds numbers, so it gets them from elsewhere for the check.
            X = load(path)
            if isinstance(X, np.ndarray):
                assert_same_bins(ours(), lgb.Dataset(X, params=PARITY))
            else:
                assert ours().bin_mappers == gb.Dataset(X).bin_mappers
            del X
            peers = {"LightGBM": partial(_load, path, n_threads)}
            yield Contest(f"Dataset from {name}", ours, peers, target)


FAMILIES = (text_files,)


def _load(path, n_threads):
    return lgb.Dataset(path, params={"verbose": -1, "num_threads": n_threads}).construct()
