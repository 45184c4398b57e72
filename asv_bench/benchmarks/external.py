"""Building in a cache, and working from it, beside the same in memory."""

import tempfile
from collections import deque
from functools import partial

import gbjit as gb

from . import measured, workloads


def _batches():
    return [workloads.labelled(100_000, 28, seed) for seed in range(10)]


def _walk(dm):
    deque(dm.get_column_batches(), 0)


CALLS = {
    "DMatrix": lambda cache: partial(gb.DMatrix, _batches(), **cache),
    "QuantileDMatrix": lambda cache: partial(gb.QuantileDMatrix, _batches(), **cache),
    "Dataset": lambda cache: partial(gb.Dataset, _batches(), **cache),
    "column pages": lambda cache: partial(_walk, gb.DMatrix(_batches(), **cache)),
    "train": lambda cache: partial(
        gb.train, workloads.TRAINING, gb.Dataset(_batches(), **cache), 5
    ),
}


class ExternalMemory(measured.Measured):
    """1M x 28, in ten batches."""

    param_names, params = ("call", "place"), (list(CALLS), ["memory", "cache"])

    def prepare(self, call, place):
        self.folder = tempfile.TemporaryDirectory()
        return CALLS[call]({"cache_dir": self.folder.name} if place == "cache" else {})

    def teardown(self, call, place):
        self.call = None
        self.folder.cleanup()
