"""The inside of XGBoost and LightGBM, as Numba kernels under plain-Python classes.

Only the names listed here are public, and those in `kernels`, `dask`, `lightgbm`, `plot` and
`sklearn`.
"""

import importlib as _importlib
import typing as _typing

from gbjit import kernels as kernels
from gbjit.api.bins.mapper import BinMapper
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.callbacks import (
    early_stopping,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from gbjit.api.boosting.standalone import Metric, Objective
from gbjit.api.boosting.training import train
from gbjit.api.boosting.validation import cv
from gbjit.api.boosting.warming import warm_up
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.dataset.splitting import Split
from gbjit.api.dataset.streaming import DatasetBuilder
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.matrix.dmatrix import DMatrix
from gbjit.api.matrix.page import CSCPage, SortedCSCPage, SparsePage
from gbjit.api.matrix.quantile import QuantileDMatrix
from gbjit.api.trees.grower import TreeGrower
from gbjit.api.trees.node import Node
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
    "Metric",
    "Node",
    "Objective",
    "Partition",
    "QuantileDMatrix",
    "SortedCSCPage",
    "SparsePage",
    "Split",
    "Tree",
    "TreeGrower",
    "cv",
    "early_stopping",
    "find_best_split",
    "log_evaluation",
    "record_evaluation",
    "reset_parameter",
    "split_gains",
    "train",
    "warm_up",
]

# These need extras, and are slow to import, so they wait for their first use.
if _typing.TYPE_CHECKING:
    from gbjit import dask as dask
    from gbjit import lightgbm as lightgbm
    from gbjit import plot as plot
    from gbjit import sklearn as sklearn
else:

    def __getattr__(name: str) -> object:
        if name in ("dask", "lightgbm", "plot", "sklearn"):
            return _importlib.import_module(f"gbjit.{name}")
        raise AttributeError(f"module 'gbjit' has no attribute {name!r}")
