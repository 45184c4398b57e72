import gzip

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from hypothesis import given
from hypothesis import strategies as st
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


@pytest.mark.debug_modes
def test_each_kind_of_word(write):
    text = "-1:2 qid:a 0:-0 1:+.5E1\t2:1e23#c\n \n# d\n1:1 QID:b 3:nan 0:0.12345678901234567890\n"
    matrix = gb.DMatrix(write(text))
    expected = [[0, 5, 1e23, np.nan], [0.1234567890123456789, np.nan, np.nan, np.nan]]
    assert_array_equal(cells_of(matrix), np.float32(expected))
    assert (matrix.info.label.tolist(), matrix.info.weight.tolist()) == ([-1, 1], [2, 1])


DECIMALS = st.from_regex(
    r"[-+]?([0-9]{1,20}\.?[0-9]{0,20}|\.[0-9]{1,20})([eE][-+]?[0-9]{1,2})?", fullmatch=True
)


@given(st.lists(DECIMALS | st.floats().map(repr), min_size=1))
def test_any_number_is_rounded_correctly(write, words):
    X, _ = read(write("".join(f"1 0:{word}\n" for word in words)))
    assert_array_equal(X[:, 0], list(map(float, words)))


def test_numbers_at_the_limits_of_the_exact_conversion(write):
    rng = np.random.default_rng(0)
    mantissas = [*(2**53 + np.arange(-3, 4)), *rng.integers(10**14, 10**18, 60), 2**64 + 5]
    words = [f"{mantissa}e{power}" for mantissa in mantissas for power in range(-24, 25)]
    X, _ = read(write("1 " + " ".join(f"{j}:{word}" for j, word in enumerate(words))))
    assert X[0].tolist() == list(map(float, words))


def test_one_query_id_may_be_written_in_two_ways(write):
    matrix = gb.DMatrix(write("1 qid:07 0:1\n1 qid:7 0:1\n1 qid:0 0:1\n1 qid:0.0 0:1\n"))
    assert matrix.info.group_ptr.tolist() == [0, 2, 4]


@pytest.mark.parametrize("door", [gb.Dataset, gb.DMatrix])
def test_a_query_whose_rows_are_apart_is_refused(write, door):
    with pytest.raises(ValueError, match="among those of qid 12; sort the rows"):
        door(write("1 qid:5 0:1\n0 qid:12 0:1\n1 qid:3 0:1\n0 qid:12 0:2\n"))


def test_lines_without_labels(write):
    train = gb.Dataset(write(ROWS))
    path = write("0:-2e1 2:7\n\n# no row\n1:5\n", "later")
    for options in {"reference": train}, {"label_column": None}:
        X, info = read(path, **options)
        assert (X.tolist(), info.label, info.weight) == (
            [[-20, 0, 7], [0] * 3, [0, 5, 0]],
            None,
            None,
        )
    assert gb.DMatrix(write("qid:1 0:2\nqid:2 1:3\n")).info.group_ptr.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="line 2 is blank and is the last"):
        read(write("1:5\n\n"), reference=train)


@pytest.mark.parametrize("door", [gb.Dataset, gb.DMatrix])
def test_a_first_pair_that_could_be_a_weight_or_a_feature_is_not_guessed(write, door):
    path = write("# a note\n0:2 1:3\n1:4 2:5\n")
    with pytest.raises(ValueError, match=r"line 2 starts with '0:2'.*label_column=None"):
        door(path)
    assert door(path, label_column=0).info.weight.tolist() == [2, 4]
    assert door(write("0:2 1:3\n1:4 1:5\n")).info.weight.tolist() == [2, 4]


def test_a_reference_does_not_settle_every_first_pair(write):
    weighted, plain = gb.Dataset(write("1:2 0:1 2:1\n")), gb.Dataset(write(ROWS))
    for text, train in ("0:2 1:3\n", weighted), ("2:2 1:3\n", plain):
        with pytest.raises(ValueError, match="could be label:weight or a feature"):
            read(write(text), reference=train)


def test_a_later_file_keeps_the_base_of_its_reference(write):
    train = gb.Dataset(write(ROWS), indexing_mode=-1)
    assert read(write("1 1:4\n"), reference=train, indexing_mode=-1)[0].tolist() == [[0, 4, 0]]


def test_an_index_beyond_a_reference_of_another_kind_needs_the_base(write):
    train, path = gb.Dataset(VALUES), write("1 1:4 3:5\n")
    with pytest.raises(ValueError, match=r"index 3, but the reference has 3 .*indexing_mode=1"):
        read(path, reference=train)
    assert read(path, reference=train, indexing_mode=1)[0].tolist() == [[4, 0, 5]]
    assert read(path, reference=train, indexing_mode=0)[0].tolist() == [[0, 4, 0]]


def test_blocks_that_are_binned_side_by_side_keep_their_order_and_lines(write, n_threads):
    text = "".join(f"1 0:{i % 7} {1 + i % 3}:{i}\n" for i in range(60))
    options = {"categorical_feature": [0], "n_threads": n_threads, "free_raw_data": False}
    X, y = load_svmlight_file(path := write(text))
    ds = gb.Dataset(path, **options)
    assert (ds.get_data() != X).nnz == 0
    assert_same(ds, gb.Dataset(X, y, **options))
    with pytest.raises(ValueError, match=r"line 61, column 0 holds 0\.5"):
        gb.Dataset(write(f"{text}1 0:0.5\n{text}"), bin_mappers=ds.bin_mappers, **options)


def test_hashed_features_need_no_width(write):
    rows = np.sort(np.random.default_rng(0).integers(0, 2**20, (10, 100)))
    text = "".join("1 " + " ".join(f"{j}:1" for j in row) + "\n" for row in rows)
    assert gb.DMatrix(write(text)).n_features == rows.max() + 1


@pytest.mark.parametrize("text", [ROWS, "1,2 0:1 1:2\n2 0:3 1:4\n"])
def test_libsvm_in_a_file_named_csv_is_recognised(write, text):
    with pytest.raises(ValueError, match=r'look like LibSVM.*format="libsvm"'):
        read(write(text, "a.csv"))


def test_a_table_with_times_is_not_libsvm(write):
    assert read(write("y\tat\tx\n" + "1\t12:30\t4\n" * 3), ignore_column="at")[0][0, 1] == 4
    path = write("y\tat\n" + "1\t12:30\n" * 3)
    assert read(path, header=True, categorical_feature=["at"])[1].feature_names == ("at",)


def test_several_labels_are_named_as_the_cause(write):
    with pytest.raises(ValueError, match=r"line 1 has '0,3'.*multi-label LibSVM.*format="):
        read(write("0,3 0:1 1:2\n1,2,4 1:4\n"))


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("1 1:x", {}, "line 25 has 'x' where LibSVM needs a value"),
        ("1 1:0,5", {}, "line 25 has '0,5'"),
        ("1 1:", {}, "line 25 has '' where LibSVM needs a value"),
        ("1 1:2:3", {}, "line 25 has '2:3'"),
        ("1 -1:2", {}, "line 25 has '-1' where LibSVM needs an index"),
        ("1 -2:2", {}, "line 25 has '-2' where LibSVM needs an index"),
        ("1 2147483647:2", {}, "line 25 has '2147483647', an index too large"),
        ("1 1.5:2", {}, "line 25 has '1.5'"),
        ("1 4294967295:2", {}, "line 25 has '4294967295', an index too large"),
        (f"1 {2**64 + 1}:2", {}, "line 25 has '18446744073709551617', an index too large"),
        ("1 1000000:2", {}, "line 25 has the index 1,000,000, an index too large.*n_features="),
        ("1 1:1e", {}, "line 25 has '1e' where LibSVM needs a value"),
        ("1 1:-.", {}, "line 25 has '-.' where LibSVM needs a value"),
        ("1 :2", {}, "line 25 has '' where LibSVM needs an index"),
        ("1 1:2\0", {}, "line 25 has a NUL byte"),
        ("", {"label_column": 1}, "label_column is 0 or None"),
        ("1 20000000:2", {}, "line 25 has the index 20,000,000.*give n_features"),
        ("1 3:2", {"n_features": 3}, "line 25 has the index 3, but n_features is 3"),
        ("1,2 1:2", {}, "line 25 has '1,2' where LibSVM needs a label.*multi-label.*format="),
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
