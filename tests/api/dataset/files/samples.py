"""Datasets with every kind of feature and field.

`python -m tests.api.dataset.files.samples` writes the file of the current format to tests/data.
Do that once for each new version: a released version's file must stay as it is.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.bins.binned import Binned, Columns, Entries
from gbjit.api.dataset.files import container

DATA = Path(__file__).parents[3] / "data" / "datasets"


def scattered(n_rows, seed):
    """Numbers in [0, 1) that look random, and that no library's release can change."""
    return np.array([pow(7 + seed, 40 + row, 1_000_003) for row in range(n_rows)]) / 1_000_003


def full_frame(n_rows=601):
    row = np.arange(n_rows)
    columns = {
        "größe": np.where(row % 9, scattered(n_rows, 0) - 0.3, np.nan),
        "small, odd": row % 5 - 1.0,
        "zero": 0.0,
        "town": pd.Categorical([f"town {i % 300}" for i in row]),
        "flag": pd.Categorical(row % 3 == 0),
    }
    columns |= {f"hot{i}": (row % 12 == i) * 1.0 for i in range(12)}
    for i in range(6):
        values = scattered(n_rows, 1 + i)
        columns[f"rare{i}"] = np.where(values < 0.06, (values * 100).round(1), 0)
    return pd.DataFrame(columns)


def full_dataset(n_rows=601, **options):
    frame, row = full_frame(n_rows), np.arange(n_rows)
    ds = gb.Dataset(
        frame, np.column_stack([row % 2, row / 8]), weight=1 + row % 3, group=[7, 0, n_rows - 7],
        init_score=np.column_stack([row / 3, -row]), position=row % 10,
        feature_name=["renamed", *frame.columns[1:]], max_bin=63,
        max_bin_by_feature=[40] + [63] * (frame.shape[1] - 1), min_data_in_bin=1,
        bin_construct_sample_cnt=5000, data_random_seed=-4, feature_pre_filter=True,
        min_data_in_leaf=1, forced_bins={0: [0.5, 0.125]}, **options,
    )  # fmt: skip
    codes = frame.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    return with_raw(ds, sp.csr_array(codes.to_numpy(np.float32)))


def with_raw(ds, raw):
    return gb.Dataset._of(ds._contents._replace(raw=raw), None)


def with_entries(ds, features):
    """The contents of a dataset whose table lists these features, whatever ours would choose."""
    table = ds._table
    listed = [j for j in sorted(features) if table.mappers[j].n_bins]
    rows = [np.flatnonzero(table.column(j) != table.mappers[j].most_freq_bin) for j in listed]
    entries = Entries(
        np.array(listed, np.int64),
        np.cumsum([0, *map(len, rows)]),
        np.concatenate([np.empty(0, int), *rows]).astype(np.int32),
        np.concatenate([np.empty(0, "u1"), *map(np.take, map(table.column, listed), rows)]),
    )
    others = [j for j, mapper in enumerate(table.mappers) if mapper.n_bins and j not in listed]
    columns = [Columns(np.array([j]), table.column(j)[None]) for j in others]
    stand_in = SimpleNamespace(
        mappers=table.mappers,
        memory=table.memory,
        column=table.column,
        unpack=lambda: Binned(ds.n_rows, columns, entries),
    )
    return ds._contents._replace(table=stand_in)


def assert_same_features(ds, expected):
    assert (ds.n_rows, ds.bin_mappers) == (expected.n_rows, expected.bin_mappers)
    for j, (mapper, other) in enumerate(zip(ds.bin_mappers, expected.bin_mappers, strict=True)):
        assert mapper.missing_type == other.missing_type, j
        assert mapper.most_freq_bin == other.most_freq_bin, j
        assert_array_equal(ds.feature_bins(j), expected.feature_bins(j), f"feature {j}")
    stats = np.sin(np.arange(2.0 * ds.n_rows)).reshape(-1, 2)
    for rows in None, np.arange(0, ds.n_rows, 3):
        assert_array_equal(
            *(each.construct_histograms(stats, rows=rows) for each in (ds, expected))
        )


def assert_same_dataset(ds, expected):
    assert_same_features(ds, expected)
    assert [m._sample for m in ds.bin_mappers] == [m._sample for m in expected.bin_mappers]
    for name in {*ds.info._fields, *expected.info._fields}:
        assert_array_equal(getattr(ds.info, name), getattr(expected.info, name), name, strict=True)
    assert ds._options == expected._options
    assert ds._contents.column_names == expected._contents.column_names
    assert ds._table.storage == expected._table.storage
    assert type(ds._raw) is type(expected._raw)
    raws = [raw.toarray() if sp.issparse(raw) else raw for raw in (ds._raw, expected._raw)]
    assert_array_equal(*raws, strict=True)


if __name__ == "__main__":
    folder = DATA / f"v{container.VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    full_dataset().save(folder / "dataset.gbjit")
