"""The inside of XGBoost and LightGBM, as Numba kernels under plain-Python classes.

Only the names listed here are public.
"""

from gbjit import kernels as kernels
from gbjit.api.bins.mapper import BinMapper
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.training import train
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.dataset.splitting import Split
from gbjit.api.dataset.streaming import DatasetBuilder
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.matrix.dmatrix import DMatrix
from gbjit.api.matrix.page import CSCPage, SortedCSCPage, SparsePage
from gbjit.api.matrix.quantile import QuantileDMatrix
from gbjit.api.trees.grower import TreeGrower
from gbjit.api.trees.partition import Partition
from gbjit.api.trees.search import find_best_split, split_gains
from gbjit.api.trees.tree import Tree

__all__ = [
    "BinMapper",
    "Booster",
    "CSCPage",
    "DMatrix",
    "Dataset",
    "DatasetBuilder",
    "GradientDiscretizer",
    "MetaInfo",
    "Partition",
    "QuantileDMatrix",
    "SortedCSCPage",
    "SparsePage",
    "Split",
    "Tree",
    "TreeGrower",
    "find_best_split",
    "split_gains",
    "train",
]
