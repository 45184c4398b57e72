"""Binning, ConstructHistograms and Split."""

from functools import partial

import gbjit as gb

from . import measured, workloads


class Binning(measured.Measured):
    def prepare(self):
        return partial(gb.Dataset, workloads.dense())


class Histograms(measured.Measured):
    param_names, params = ("shape", "share_of_rows"), (list(workloads.SHAPES), [1, 0.25, 0.02])

    def prepare(self, shape, share, k=2):
        ds = gb.Dataset(workloads.dense(shape))
        stats, rows = workloads.statistics(ds.n_rows, k), workloads.leaf(ds.n_rows, share)
        return partial(ds.construct_histograms, stats, rows=rows)


class ManyStatistics(Histograms):
    param_names, params = ("k",), ([4, 8],)

    def prepare(self, k):
        return super().prepare("2M x 28", 0.25, k)


class Split(measured.Measured):
    param_names, params = ("share_of_rows",), ([1, 0.1],)

    def prepare(self, share):
        ds = gb.Dataset(workloads.dense())
        return partial(ds.split, 5, 127, rows=workloads.leaf(ds.n_rows, share))


class QuantizedHistograms(measured.Measured):
    def prepare(self):
        ds = gb.Dataset(workloads.dense())
        stats, rows = workloads.quantized_statistics(ds.n_rows), workloads.leaf(ds.n_rows, 0.25)
        return partial(ds.construct_histograms, stats, rows=rows)


class OneHotBinning(measured.Measured):
    def prepare(self):
        return partial(gb.Dataset, workloads.one_hot_flights()[0], **workloads.ONE_HOT)


class OneHotHistograms(measured.Measured):
    param_names, params = ("storage",), (list(workloads.STORAGES),)

    def prepare(self, storage):
        options = workloads.ONE_HOT | workloads.STORAGES[storage]
        self.ds = ds = gb.Dataset(workloads.one_hot_flights()[0], **options)
        stats, rows = workloads.statistics(ds.n_rows), workloads.leaf(ds.n_rows, 0.25)
        return partial(ds.construct_histograms, stats, rows=rows)

    def track_nbytes(self, storage):
        return self.ds.nbytes

    track_nbytes.unit = "bytes"
