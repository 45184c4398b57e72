"""The three measurements that every kernel gets."""

import tracemalloc
from abc import ABC, abstractmethod


class Measured(ABC):
    @abstractmethod
    def prepare(self, *params):
        """Make the data, and return the call to measure."""

    def setup(self, *params):
        self.call = self.prepare(*params)
        self.call()  # compiles, or loads the cache

    def time_call(self, *params):
        self.call()

    def peakmem_process(self, *params):
        self.call()

    def track_allocated(self, *params):
        """The call's own peak, which the process's peak hides behind the input and Numba."""
        tracemalloc.start()
        self.call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    track_allocated.unit = "bytes"
