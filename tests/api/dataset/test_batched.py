"""A dataset from batches equals the one from their whole table."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import gbjit as gb
from gbjit.api.common import progress
from gbjit.api.inputs.readers import stream
from tests.api.dataset.tables import (
    OPTIONS,
    SEEDS,
    assert_same,
    random_fields,
    random_table,
    raw_of,
    taken,
)

FORMS = st.lists(st.sampled_from([np.array, csr_array]), min_size=1, max_size=4)


@given(SEEDS, FORMS, st.sampled_from([100, 1_000]))
def test_batches_equal_their_table(seed, forms, n_sampled):
    rng = np.random.default_rng(seed)
    X, fields = random_table(rng), random_fields(rng)
    pieces = np.split(np.arange(350), np.sort(rng.integers(0, 351, len(forms) - 1)))
    batches = [
        {"data": form(X[rows]), **taken(fields, rows)}
        for form, rows in zip(forms, pieces, strict=True)
    ]
    options = OPTIONS | {"bin_construct_sample_cnt": n_sampled, "feature_pre_filter": True}
    ds = gb.Dataset(iter(batches), free_raw_data=False, **options)
    assert_same(ds, gb.Dataset(X, **fields, **options))
    assert_array_equal(raw_of(ds), X)
    assert_same(gb.Dataset(batches, reference=ds), ds)


def test_matrices_keep_their_meaning_of_absent():
    X = random_table(np.random.default_rng(0))
    X[:100] = np.nan_to_num(X[:100])
    matrices = [gb.DMatrix(X[:100]), gb.DMatrix(X[100:])]
    assert_same(gb.Dataset(matrices), gb.Dataset(gb.DMatrix(X)))
    with pytest.raises(ValueError, match="batch 1 reads missing values otherwise"):
        gb.Dataset([matrices[0], X])


def test_a_parser_runs_once_and_brings_categories_queries_and_types():
    calls = []

    def parse():
        calls.append(1)
        for town, qid in ("b", [1] * 9), ("a", [1] * 4 + [2] * 5):
            frame = pd.DataFrame({"town": pd.Categorical([town] * 9), "n": [0, 1, 2] * 3})
            yield {"data": frame, "qid": qid, "feature_types": ["c", "c"]}

    ds = gb.Dataset(parse)
    assert (len(calls), ds.feature_names, ds.info.group_ptr.tolist()) == (
        1,
        ("town", "n"),
        [0, 13, 18],
    )
    assert [(m.levels, m.is_categorical) for m in ds.bin_mappers] == [
        (("b", "a"), True),
        (None, True),
    ]


def test_errors_name_the_batch():
    with pytest.raises(ValueError, match=r"in batch 1, row 0, column 0 holds 0\.5"):
        gb.Dataset([np.ones((9, 1)), np.full((9, 1), 0.5)], categorical_feature=[0])
    with pytest.raises(ValueError, match="X has 2 columns, but the reference has 1"):
        gb.Dataset([np.ones((9, 2))], reference=gb.Dataset(np.ones((9, 1))))
    with pytest.raises(ValueError, match="no batches"):
        gb.Dataset(iter([]))


def test_a_file_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK", 50_000)
    X = np.random.default_rng(0).integers(0, 99, (2_000, 40))
    (tmp_path / "a.csv").write_text(pd.DataFrame(X).to_csv(header=False, index=False) * 50)
    options = {"bin_construct_sample_cnt": 1_000, "n_threads": 1}
    gb.Dataset(tmp_path / "a.csv", **options)  # compiles
    tracemalloc.start()
    gb.Dataset(tmp_path / "a.csv", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * X.nbytes / 2


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_load_shows_progress_in_a_terminal(tmp_path, monkeypatch, is_terminal):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda _: is_terminal})()
    monkeypatch.setattr("sys.stderr", screen)
    (tmp_path / "a.csv").write_text("1,2\n")
    monkeypatch.setattr(progress, "PATIENCE", 0)
    gb.Dataset(tmp_path / "a.csv")
    assert [word in screen.getvalue() for word in ("a.csv", "binning")] == [is_terminal] * 2
