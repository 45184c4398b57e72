"""Histograms, Split and training on a GPU. Without one, asv skips them."""

from functools import partial

import gbjit as gb

from . import workloads


class Gpu:
    def setup(self):
        if reason := workloads.why_no_gpu():
            raise NotImplementedError(reason)
        ds = gb.Dataset(*workloads.labelled(10_000_000, 28), device="cuda")
        self.histograms = workloads.gpu_histograms(ds, workloads.statistics(ds.n_rows), None)
        self.split = workloads.gpu_split(ds)
        self.train = partial(gb.train, workloads.TRAINING, ds, 20)
        self.histograms(), self.split(), self.train()  # compiles, or loads the cache

    def time_histograms(self):
        self.histograms()

    def time_split(self):
        self.split()

    def time_train(self):
        self.train()
