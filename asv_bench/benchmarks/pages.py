"""Push, GetTranspose, PushCSC and the sorts, and the two matrices."""

from functools import partial

import gbjit as gb

from . import measured, workloads

INPUTS = {
    "dense": workloads.dense,
    "20% NaN": partial(workloads.dense, nan_share=0.2),
    "CSR": workloads.sparse,
}


class Push(measured.Measured):
    param_names, params = ("input",), (list(INPUTS),)

    def prepare(self, name):
        return partial(workloads.page_of, INPUTS[name]())


class DMatrix(Push):
    def prepare(self, name):
        return partial(gb.DMatrix, INPUTS[name]())


class QuantileDMatrix(measured.Measured):
    param_names, params = ("input", "weighted"), (["dense", "CSR"], [False, True])

    def prepare(self, name, weighted):
        X = INPUTS[name]()
        weight = workloads.weights(X.shape[0]) if weighted else None
        return partial(gb.QuantileDMatrix, X, weight=weight)


class GetTranspose(measured.Measured):
    param_names, params = ("n_cols",), ([1_000, 100_000],)

    def prepare(self, n_cols):
        return workloads.page_of(workloads.sparse(n_cols)).get_transpose


class PushCSC(measured.Measured):
    def prepare(self):
        return partial(workloads.joined, *workloads.column_halves(workloads.sparse()))


class SortColumns(measured.Measured):
    def prepare(self):
        return partial(gb.SortedCSCPage, workloads.page_of(workloads.sparse()).get_transpose())
