"""Compiled loops: arrays in, arrays out.

The functions listed here are for your own `@njit` code. The rest trust their arguments, so
they are private; the classes in `gbjit` check and call them.
"""

from gbjit.kernels.prediction.public import predict
from gbjit.kernels.public import construct_histograms, split

__all__ = ["construct_histograms", "predict", "split"]
