"""The inside of XGBoost and LightGBM, as Numba kernels under plain-Python classes.

Only the names listed here are public.
"""

from gbjit.api.bins.mapper import BinMapper
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.matrix.page import CSCPage, SortedCSCPage, SparsePage

__all__ = ["BinMapper", "CSCPage", "Dataset", "MetaInfo", "SortedCSCPage", "SparsePage"]
