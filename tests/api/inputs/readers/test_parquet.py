import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.api.dataset.tables import assert_same
from tests.api.inputs.readers.reading import cells_of, read

pytestmark = pytest.mark.usefixtures("blocks")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    sizes = pd.Categorical(rng.choice(["S", "L"], 60), ["S", "M", "L"], ordered=True)
    columns = {
        "y": rng.random(60) < 0.5,
        "a.b": rng.normal(size=60).astype(np.float32),
        "n": pd.array([None, *rng.integers(0, 9, 59)], "Int64"),
        "town": pd.Categorical([*rng.choice(["NA", "b"], 57), "a", "a", None]),
        "size": sizes,
    }
    return pd.DataFrame(columns, index=rng.permutation(60))


@pytest.mark.parametrize("name", ["a", "a.parquet.gz"])
def test_a_file_equals_its_frame(frame, tmp_path, name):
    frame.to_parquet(path := tmp_path / name, compression="gzip", row_group_size=25)
    X = frame.drop(columns="y")
    assert_same(gb.Dataset(path), gb.Dataset(X, frame.y))
    matrix, expected = gb.DMatrix(path, label_column="y"), gb.DMatrix(X)
    assert_array_equal(cells_of(matrix), cells_of(expected))
    assert (matrix.levels, matrix.info.feature_types[2:]) == (expected.levels, ("c", "c"))


def test_compressed_outside(frame, write):
    plain = gb.Dataset(write(frame.to_parquet()))
    assert_same(gb.Dataset(write(gzip.compress(frame.to_parquet()), "a.gz")), plain)


def test_strings_are_categories_if_listed(tmp_path):
    frame = pl.DataFrame({"y": [1, 0, 1], "zip": ["02", "1", None], "q": ["a", "a", "b"]})
    frame.write_parquet(path := tmp_path / "a")
    X, info = read(path, categorical_feature=["zip"], group_column="q")
    assert_array_equal(X, [[0, 0], [1, 0], [np.nan, 0]])
    assert info.group_ptr.tolist() == [0, 2, 3]
    with pytest.raises(TypeError, match=r"column 'zip' has the type .*categorical_feature"):
        read(path, ignore_column="q")
    with pytest.raises(ValueError, match="delimiter does not apply to the format parquet"):
        read(path, delimiter=";")


def test_a_header_may_start_like_parquet(write):
    assert gb.DMatrix(write("PAR1\tPAR2\n1\t2\n")).feature_names == ("PAR1", "PAR2")


def test_damaged_files_are_read_or_refused(frame, write):
    whole, rng, n_refused = frame.to_parquet(compression=None), np.random.default_rng(0), 0
    for at in rng.integers(5, len(whole), 60):
        for damaged in whole[:at], whole[:at] + b"\xff" + whole[at + 1 :]:
            try:
                assert gb.DMatrix(write(damaged)).n_rows <= 60
            except (ValueError, TypeError) as error:
                assert "data.txt" in str(error)
                n_refused += 1
    assert n_refused > 60
