"""Our own format: which part of a dataset goes where in a container."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.options import BinningOptions, as_forced_bins
from gbjit.api.bins.storage.choice import Storage
from gbjit.api.common.arrays import Array
from gbjit.api.common.files import FilePath, blaming
from gbjit.api.common.memory import Allocator
from gbjit.api.common.scalars import as_flag, as_index, as_integer
from gbjit.api.dataset.files import container
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs import levels
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.schema import Levels

_CSR = "data", "indices", "indptr"


def save(path: FilePath, state: DatasetState) -> None:
    table, info, options, column_names, raw, origin = state
    advice = "convert them first, or pickle the dataset"
    fields = info._fields
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    record = {
        "n_rows": int(table.n_rows),
        "fields": {name: value for name, value in fields.items() if name not in arrays},
        "column_names": column_names,
        "options": vars(options) | {"forced_bins": list((options.forced_bins or {}).items())},
        "storage": table.storage._asdict(),
        "origin": origin.to_record(),
        "levels": [
            (j, levels.to_json(own, j, info.feature_names, advice))
            for j, own in table.mappers.levels.items()
        ],
    }
    sections = {
        "fields": arrays,
        "mappers": stored_mappers.to_arrays(table.mappers),
        "stores": table.to_arrays(),
        "raw": _raw_arrays(raw),
    }
    container.write(path, record, sections)


def read(
    path: FilePath,
    content: memoryview,
    storage: Mapping[str, bool],
    n_threads: int,
    memory: Allocator,
) -> DatasetState:
    record, sections = container.read(path, content)
    with blaming(f"{path} is corrupt"):
        n_rows = as_integer("the number of rows", record["n_rows"], 0)
        n_features = len(sections["mappers"]["n_bins"])
        info = _info(n_rows, n_features, {**record["fields"], **sections["fields"]})
        column_names = _info(0, n_features, {"feature_names": record["column_names"]}).feature_names
        options = _options(record["options"], n_features)
        origin = Origin.from_record(record.get("origin"), info.label_idx, n_features)
        raw = _raw_values(sections["raw"], (n_rows, n_features))
        mappers = stored_mappers.from_arrays(
            sections["mappers"], _levels(record["levels"], n_features)
        )
        stored = Storage(**{name: as_flag(name, on) for name, on in record["storage"].items()})
        table = BinMatrix.from_arrays(n_rows, mappers, stored, sections["stores"])
    table.memory = memory  # for what is made from it: its own stores are mapped already
    if (wanted := stored._replace(**storage)) != stored:
        table = BinMatrix(mappers, table.unpack(), wanted, n_threads, memory)
    return DatasetState(table, info, options, column_names, raw, origin)


def _info(n_rows: int, n_features: int, fields: Mapping[str, Any]) -> MetaInfo:
    info = MetaInfo(n_rows, n_features)
    info._restore(fields)
    return info


def _options(record: Mapping[str, Any], n_features: int) -> BinningOptions:
    options = BinningOptions(**record)
    options.forced_bins = as_forced_bins(dict(record["forced_bins"]), None, n_features, None)
    options.check_width(n_features)
    return options


def _levels(pairs: Any, n_features: int) -> dict[int, Levels]:
    return {as_index("feature", j, n_features): levels.from_json(own) for j, own in pairs}


def _raw_arrays(raw: Any) -> dict[str, Array]:
    if raw is None:
        return {}
    if isinstance(raw, np.ndarray):
        return {"dense": raw}
    return {name: getattr(raw, name) for name in _CSR}


def _raw_values(arrays: Mapping[str, Array], shape: tuple[int, int]) -> Any:
    if not arrays:
        return None
    if "dense" in arrays:
        if arrays["dense"].shape != shape or arrays["dense"].dtype.kind != "f":
            raise ValueError("its raw values have the wrong shape or type")
        return arrays["dense"]
    from scipy.sparse import csr_array  # slow to import

    data, indices, indptr = (arrays[name] for name in _CSR)
    # SciPy's own check passes a falling indptr if it ends at 0, and its loops then trust it.
    is_sound = (
        data.dtype.char in "fd"
        and indices.dtype.kind == indptr.dtype.kind == "i"
        and indptr.shape == (shape[0] + 1,)
        and data.shape == indices.shape == (indptr[-1],)
        and (indptr[1:] >= indptr[:-1]).all()
    )
    if is_sound:
        raw = csr_array((data, indices, indptr), shape)
        raw.check_format()
        if raw.has_canonical_format:
            return raw
    raise ValueError("its raw values are not a canonical sparse matrix")
