"""What a DMatrix and a QuantileDMatrix share: their fields, and how they read raw values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gbjit.api.common.memory import MEMORY
from gbjit.api.common.scalars import as_index, check_threads, resolve_threads
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.schema import Levels, Schema
from gbjit.api.inputs.settled import Settled
from gbjit.api.inputs.sources import Source
from gbjit.api.matrix.files import is_xgboosts
from gbjit.api.matrix.push import as_missing

PICKLE_VERSION = 2  # 1 lacks the origin


class MatrixBase(Settled):
    _info: MetaInfo
    _levels: Mapping[int, Levels]
    _missing: np.float32
    _origin: Origin
    _n_threads: int | None
    _memory = MEMORY

    @property
    def info(self) -> MetaInfo:
        """Labels, weights, groups and names, which can be set."""
        return self._info

    @property
    def n_rows(self) -> int:
        return self._info.n_rows

    @property
    def n_features(self) -> int:
        return self._info.n_features

    @property
    def nnz(self) -> int:
        """The number of values that are not missing."""
        return self._info.nnz or 0

    @property
    def is_dense(self) -> bool:
        """Whether no value is missing."""
        return self.nnz == self.n_rows * self.n_features

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The same as `info.feature_names`. Later frames are matched to these."""
        return self._info.feature_names

    @property
    def levels(self) -> dict[int, Levels]:
        """For each categorical column of a frame, by number: the value behind each code."""
        return dict(self._levels)

    @property
    def cache_dir(self) -> Path | None:
        """The folder of its cache files, or None if it is in memory."""
        return self._memory.folder

    def __repr__(self) -> str:
        shape = f"{self.n_rows:,} rows, {self.n_features:,} features"
        return f"<{type(self).__name__}: {shape}, {self.nnz:,} values>"

    @property
    def _schema(self) -> Schema:
        info = self._info
        return Schema(
            info.feature_names, self._levels, types=info.feature_types,
            missing=float(self._missing), origin=self._origin,
        )  # fmt: skip

    def _threads(self, n_threads: int | None) -> int:
        return resolve_threads(n_threads, self._n_threads)

    def _description(self) -> dict[str, Any]:
        """Its part of a pickle."""
        return {
            "info": self._info,
            "levels": self.levels,
            "missing": float(self._missing),
            "origin": self._origin.to_record(),
            "n_threads": self._n_threads,
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        if not isinstance(state["info"], MetaInfo):
            raise TypeError("its info is not a MetaInfo")
        self._info = state["info"].copy()  # copy.copy hands over the original's
        self._levels = {
            as_index("feature", j, self.n_features): tuple(own)
            for j, own in state["levels"].items()
        }
        self._missing = as_missing(state["missing"])
        self._origin = Origin.from_record(state.get("origin"))
        self._n_threads = check_threads(state["n_threads"])


def inherited_missing(missing: Any, *earlier: Any) -> np.float32:
    """The one value besides NaN that is missing, here and in any matrices among `earlier`."""
    value = as_missing(np.nan if missing is None else missing)
    for matrix in earlier:
        if isinstance(matrix, MatrixBase):
            value = _merged(value, matrix._missing)
        elif is_xgboosts(matrix) and getattr(matrix, "missing", None) is not None:
            value = _merged(value, as_missing(matrix.missing))
    if missing is not None and np.isnan(as_missing(missing)) and not np.isnan(value):
        raise ValueError(f"missing is nan, but it is {value} in the matrix that was given")
    return value


def missing_of_batches(given: np.float32, source: Source) -> np.float32:
    """The same, once a source has been read. Batches that are matrices bring their own."""
    value = given
    for marker in source.markers - {None}:
        value = _merged(value, as_missing(marker))
    if np.isnan(given) and not np.isnan(value) and None in source.markers:
        raise ValueError(f"missing is {value} in only some batches; pass it as missing= for all")
    return value


def _merged(value: np.float32, theirs: np.float32) -> np.float32:
    if not (np.isnan(value) or np.isnan(theirs) or value == theirs):
        raise ValueError(f"missing is {value}, but it is {theirs} in the matrix that was given")
    return theirs if np.isnan(value) else value
