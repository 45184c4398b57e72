"""A dataset's pickle. It holds plain bins, so the layouts of the stores are free to change."""

import copy
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.binned import NO_ENTRIES, Binned, Columns, Entries
from gbjit.api.bins.binned_checks import checked
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.options import BinningOptions, as_forced_bins
from gbjit.api.bins.storage.choice import Storage
from gbjit.api.common.memory import MEMORY
from gbjit.api.common.scalars import as_flag, as_index, check_threads, resolve_threads
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs.devices import Device, as_device
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.sparse import check_compressed

PICKLE_VERSION = 4

State = dict[str, Any]


def to_state(contents: DatasetState, n_threads: int | None, device: Device) -> State:
    table = contents.table
    raw = contents.raw
    binned = table.unpack(MEMORY)  # where the pickle goes anyway
    if not (raw is None or isinstance(raw, np.ndarray)):
        raw = {"data": raw.data, "indices": raw.indices, "indptr": raw.indptr}
    return stamped(
        PICKLE_VERSION,
        info=contents.info,
        column_names=contents.column_names,
        options=asdict(contents.options),
        mappers=stored_mappers.to_arrays(table.mappers),
        levels=dict(table.mappers.levels),
        columns=[part._asdict() for part in binned.columns],
        entries=binned.entries._asdict(),
        storage=table.storage._asdict(),
        raw=raw,
        origin=contents.origin.to_record(),
        n_threads=n_threads,
        device=device,
    )


def from_state(state: State) -> tuple[DatasetState, int | None]:
    check_version(state, PICKLE_VERSION)
    try:
        state = _from_version_1(state) if state["version"] == 1 else state
        n_threads = check_threads(state["n_threads"])
        return _contents(state, resolve_threads(n_threads)), n_threads
    except KeyError as error:
        raise ValueError(f"this pickled dataset is corrupt: it lacks {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        raise ValueError(f"this pickled dataset is corrupt: {error}") from error


def device_of(state: State) -> Device:
    """Return the dataset's own, or warn and use the CPU: a pickle must open on any machine."""
    try:
        return as_device("device", state.get("device", "cpu"))  # version 2 had none
    except (ImportError, RuntimeError) as error:
        warnings.warn(f"this dataset was on a GPU, and is now on the CPU: {error}", stacklevel=3)
        return "cpu"


def _from_version_1(state: State) -> State:
    """It had a tuple of mappers, and a column of bins for each usable one."""
    mappers = BinMappers.of(state["mappers"])
    by_dtype: dict[Any, list[int]] = {}
    for j, bins in enumerate(state["bins"]):
        if bins is not None:
            by_dtype.setdefault(bins.dtype, []).append(j)
    return state | {
        "mappers": stored_mappers.to_arrays(mappers),
        "levels": mappers.levels,
        "columns": [
            {"features": np.array(js, np.int64), "bins": np.stack([state["bins"][j] for j in js])}
            for js in by_dtype.values()
        ],
        "entries": NO_ENTRIES._asdict(),
        "storage": Storage()._asdict(),
        "raw": None,
    }


def _contents(state: State, n_threads: int) -> DatasetState:
    if not isinstance(state["info"], MetaInfo):
        raise TypeError("its info is not a MetaInfo")
    info = copy.copy(state["info"])  # copy.copy(ds) hands over the original's
    for j in state["levels"]:
        as_index("feature", j, info.n_features)
    mappers = stored_mappers.from_arrays(state["mappers"], state["levels"])
    if len(mappers) != info.n_features:
        raise ValueError(f"it has {len(mappers):,} mappers for {info.n_features:,} features")
    columns = [Columns(**part) for part in state["columns"]]
    binned = checked(Binned(info.n_rows, columns, Entries(**state["entries"])), mappers)

    options = BinningOptions(**state["options"])
    options.check_width(info.n_features)
    options.forced_bins = as_forced_bins(options.forced_bins, None, info.n_features, None)
    storage = Storage(**{name: as_flag(name, flag) for name, flag in state["storage"].items()})
    frame = MetaInfo(0, info.n_features)
    frame.feature_names = state["column_names"]  # checks them
    raw = _checked_raw(state["raw"], (info.n_rows, info.n_features), n_threads)
    table = BinMatrix(mappers, binned, storage, n_threads)
    origin = Origin.from_record(state.get("origin"), info.label_idx, info.n_features)
    return DatasetState(table, info, options, frame.feature_names, raw, origin)


def _checked_raw(stored: Any, shape: tuple[int, int], n_threads: int) -> Any:
    if stored is None:
        return None
    is_dense = isinstance(stored, np.ndarray)
    values = np.asarray(stored if is_dense else stored["data"])
    if values.dtype.char not in "fd" or values.shape != (shape if is_dense else (values.size,)):
        raise ValueError(f"its raw values cannot be {values.dtype} of shape {values.shape}")
    values = np.require(values, values.dtype.newbyteorder("="), "A")
    if is_dense:
        return values
    from scipy.sparse import csr_array  # slow to import

    indptr, indices, _ = check_compressed(
        stored["indptr"], stored["indices"], len(values), *shape, n_threads
    )
    raw = csr_array((values, indices, indptr), shape=shape)
    if not raw.has_canonical_format:
        raise ValueError("its raw values are not in column order")
    return raw
