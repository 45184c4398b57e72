"""Datasets from text files."""

import tempfile
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import gbjit as gb

from . import measured, workloads


def write_csv(path):
    """1M x 28 after a label, each number with the digits that float32 needs."""
    X = workloads.dense()
    X = X[: len(X) // 2]
    columns = [(X[:, 0] > 0).view("i1"), *X.T.copy()]
    table = pa.table(columns, list(map(str, range(len(columns)))))
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(include_header=False))


def write_libsvm(path):
    """1M x 1,000, with 20 entries a row."""
    X = workloads.sparse()
    with open(path, "w") as file:
        for start in range(0, X.shape[0], 50_000):
            rows = X[start : start + 50_000]
            halves = (pa.array(own).cast("string") for own in (rows.indices, rows.data))
            pairs = pa.ListArray.from_arrays(rows.indptr, pc.binary_join_element_wise(*halves, ":"))
            file.writelines(f"1 {line}\n" for line in pc.binary_join(pairs, " ").to_pylist())


WRITERS = {"CSV": write_csv, "LibSVM": write_libsvm}


class TextFile(measured.Measured):
    param_names, params = ("format",), (list(WRITERS),)

    def prepare(self, kind):
        self.folder = tempfile.TemporaryDirectory()
        WRITERS[kind](path := Path(self.folder.name, "data"))
        return partial(gb.Dataset, path)

    def teardown(self, kind):
        self.folder.cleanup()
