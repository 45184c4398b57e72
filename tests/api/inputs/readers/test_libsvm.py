import gzip

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_digits, load_svmlight_file

import gbjit as gb
from tests.api.dataset.tables import assert_same
from tests.api.inputs.readers.reading import cells_of, read

pytestmark = pytest.mark.usefixtures("blocks")

ROWS = "1 0:0.5 2:-3\n0\n2 1:1e3\n" * 8
VALUES = np.tile([[0.5, 0, -3], [0, 0, 0], [0, 1000, 0]], (8, 1))


@pytest.mark.parametrize("zero_based", [True, False])
def test_as_scikit_learn_reads_it(tmp_path, zero_based):
    rng, path = np.random.default_rng(0), str(tmp_path / "a")
    X, qid = sparse.random(90, 30, density=0.2, random_state=rng), np.repeat([4, 1, 9], 30)
    dump_svmlight_file(X, rng.random(90), path, zero_based=zero_based, query_id=qid, comment="a\n5")
    X, y, _ = load_svmlight_file(path, query_id=True)
    options = {"bin_construct_sample_cnt": 50}
    ds = gb.Dataset(path, indexing_mode=-1, free_raw_data=False, **options)
    assert (ds.get_data() != X).nnz == 0
    assert_same(ds, gb.Dataset(X, y, group=[30] * 3, **options))


@pytest.mark.filterwarnings("ignore:.*[Tt]ext file input")
def test_digits_as_lightgbm_and_xgboost_read_them(tmp_path):
    X, y = load_digits(return_X_y=True)
    dump_svmlight_file(X[:150], y[:150], path := str(tmp_path / "a"), zero_based=False)
    params = {"verbose": -1, "feature_pre_filter": False, "enable_bundle": False}
    theirs = lgb.train(params | {"force_col_wise": True}, lgb.Dataset(path), 3).predict(path)
    ds = gb.Dataset(path)
    np.testing.assert_allclose(gb.train({}, ds, 3).predict(ds), theirs, 0, 1e-12)
    for mode in 0, 1, -1:
        uri = f"{path}?format=libsvm&indexing_mode={mode}"
        assert_array_equal(cells_of(gb.DMatrix(uri)), cells_of(xgb.DMatrix(uri)))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ROWS.replace("\n", "\r\n"),
        ROWS.replace(" ", "\t"),
        ROWS.replace(" ", "  ").replace("\n", " \n\n "),
        "# a, b; c\n" + ROWS.replace("\n0", " # 5:1\n# 5 e\n0"),
        ROWS.replace("1 0:0.5 2:-3", "+1 2:-1 0:.5 2:-2").rstrip(),
    ],
    ids=range(5),
)
def test_forms_of_one_file(write, text):
    for path in write(text), write(gzip.compress(text.encode()), "a.gz"):
        X, info = read(path)
        assert_array_equal(X, VALUES)
        assert_array_equal(info.label, [1, 0, 2] * 8)


def test_weights_queries_and_missing_values(write):
    matrix = gb.DMatrix(write("1:0.5\tqid:7 0:nan 1:0\n0:2 qid:7 0:NA\n1:3 QID:2 0:4\n"))
    assert_array_equal(cells_of(matrix), [[np.nan, 0], [np.nan, np.nan], [4, np.nan]])
    assert (matrix.info.weight.tolist(), matrix.info.group_ptr.tolist()) == ([0.5, 2, 3], [0, 2, 3])


@pytest.mark.parametrize("ids", [(7, 8), (2**60, 2**60 + 1), (0.25, 0.5), ("a", "b")])
def test_query_ids_are_told_apart(write, ids):
    text = "".join(f"1 qid:{qid} 0:1\n" * 20 + f"1 qid:{qid} # alone\n" for qid in ids)
    assert gb.DMatrix(write(text)).info.group_ptr.tolist() == [0, 21, 42]


def test_indices_without_values_and_a_single_column(write):
    assert read(write("1 0 2\n0 1\n"), format="libsvm")[0].tolist() == [[1, 0, 1], [0, 1, 0]]
    assert read(write("1 0:2\n0 0:3\n"))[0].tolist() == [[2], [3]]
    assert_array_equal(read(write(ROWS), ignore_column="0,1")[0], VALUES * [0, 0, 1])


def test_the_width_and_the_base_follow_the_reference(write):
    train = gb.Dataset(write(ROWS), indexing_mode=-1)
    assert read(write("1 1:4\n"), reference=train)[0].tolist() == [[0, 4, 0]]
    assert read(write("1 2:4 7:1\n"), reference=train)[0].tolist() == [[0, 0, 4]]
    assert gb.QuantileDMatrix(write("1 1:4\n"), ref=gb.QuantileDMatrix(VALUES)).n_features == 3
    assert gb.DMatrix(write("1 2000000000:4\n"), n_features=2**31 - 1).nnz == 1


def test_the_base_is_guessed_once_for_the_file(write):
    X, _ = read(write("1 1:4\n" * 30 + "1 0:2\n"), indexing_mode=-1)
    assert X[[0, -1]].tolist() == [[0, 4], [2, 0]]


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("1 1:x", {}, "line 25 has 'x' where LibSVM needs a value"),
        ("1 1:0,5", {}, "line 25 has '0,5'"),
        ("1 1:", {}, "line 25 has '' where LibSVM needs a value"),
        ("1 1:2:3", {}, "line 25 has '2:3'"),
        ("1 -1:2", {}, "line 25 has '-1' where LibSVM needs an index"),
        ("1 -2:2", {}, "line 25 has '-2' where LibSVM needs an index"),
        ("1 2147483647:2", {}, "line 25 has '2147483647'"),
        ("1 1.5:2", {}, "line 25 has '1.5'"),
        ("1 4294967295:2", {}, "line 25 has '4294967295'"),
        ("1 20000000:2", {}, "line 25 has the index 20,000,000.*give n_features"),
        ("1 3:2", {"n_features": 3}, "line 25 has the index 3, but n_features is 3"),
        ("1,2 1:2", {}, "line 25 has '1,2' where LibSVM needs a label"),
        ("nan 1:2", {}, "finite as float32, but line 25"),
        ("1 1", {}, "line 25 lacks values"),
        ("1:2 1:2", {}, "line 25 has (a )?weight"),
        ("1 qid:2 1:2", {}, "line 25 has a qid"),
        ("1 qid:2 qid:3", {}, "line 25 has more than one qid"),
        ("", {"indexing_mode": 1}, "line 1 has the index 0"),
        ("", {"weight_column": 1}, "does not apply to the format libsvm"),
    ],
)
def test_a_broken_line_is_named(write, line, options, message):
    with pytest.raises(ValueError, match=message):
        read(write(ROWS + line), **options)
