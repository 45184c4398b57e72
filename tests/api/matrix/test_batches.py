import weakref

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
import xgboost as xgb
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.api.matrix.tables import TYPES, assert_same_matrix, mixed, towns
from tests.oracles.quantiles import as_sparse, as_table

pytestmark = pytest.mark.parametrize("make", [gb.DMatrix, gb.QuantileDMatrix])

X, ROWS = mixed(90), np.arange(90)
SPANS = slice(0, 40), slice(40, 40), slice(40, 70), slice(70, 90)
FORMS = np.asarray, np.asarray, as_sparse, gb.DMatrix


def batches():
    for span, form in zip(SPANS, FORMS, strict=True):
        yield {"data": form(X[span]), "label": ROWS[span], "weight": ROWS[span] % 3}


class Iterator(xgb.DataIter):
    def reset(self):
        self.left = batches()

    def next(self, input_data):
        if batch := next(self.left, None):
            input_data(**batch)
        return batch is not None


@pytest.mark.parametrize("source", [lambda: [*batches()], batches, lambda: batches, Iterator])
def test_batches_give_the_whole_tables_matrix(make, source, n_threads):
    whole = make(X, ROWS, weight=ROWS % 3, feature_types=TYPES)
    assert_same_matrix(make(source(), feature_types=TYPES, n_threads=n_threads), whole)


def test_a_batch_may_be_a_table_or_a_pair(make):
    assert_same_matrix(make([X[span] for span in SPANS], ROWS), make(X, ROWS))
    assert_same_matrix(make([(X[span], ROWS[span]) for span in SPANS]), make(X, ROWS))
    assert_same_matrix(make([(1, 2), (3, 4)]), make(np.array([[1, 2], [3, 4]])))


def test_a_generator_may_reuse_its_buffer(make):
    def refilled(buffer):
        for start in range(0, 90, 30):
            buffer[:] = X[start : start + 30]
            yield buffer

    assert_same_matrix(make(refilled(np.empty((30, 8)))), make(X))


def test_no_batch_is_kept(make):
    alive = []

    def fresh():
        for span in SPANS:
            assert sum(ref() is not None for ref in alive) <= 2
            alive.append(weakref.ref(table := X[span].copy()))
            yield table

    matrix = make(fresh)
    assert matrix.n_rows == 90 and [ref() for ref in alive] == [None] * len(alive)


def test_arrow_batches_are_read_by_value(make):
    parts = [pa.RecordBatch.from_pandas(towns(*names)) for names in (["b", "c"], ["c", "a", None])]
    for source in parts, pa.RecordBatchReader.from_batches(parts[0].schema, parts):
        matrix = make(source, [1, 2, 3, 4, 5])
        assert matrix.levels == {1: ("b", "c", "a")}
        assert_array_equal(as_table(matrix.get_data())[:, 1], [0, 1, 1, 2, np.nan])
        assert matrix.info.feature_types == ("int", "c")


@pytest.mark.parametrize("form", [lambda frame: frame, gb.DMatrix])
def test_later_frames_are_matched_by_name_and_category(make, form):
    later = towns("c", "b", ages=[np.nan, 7])[["town", "age"]]
    matrix = make([form(towns("a", "b")), form(later)])
    assert matrix.feature_names == ("age", "town") and matrix.levels == {1: ("a", "b", "c")}
    assert_array_equal(as_table(matrix.get_data())[1:], [[1, 1], [np.nan, 2], [7, 1]])
    with pytest.raises(ValueError, match=r"in batch 1, X lacks columns .*'age'"):
        make([form(towns("a")), form(later[["town"]])])


def test_a_query_that_spans_batches_is_one_group(make):
    def queries(*parts):
        return make([{"data": X[: len(q)], "qid": q, "group_weight": w} for q, w in parts]).info

    info = queries(([9, 4], [1, 2]), ([], []), ([4, 4, 2**40], [2, 3]))
    assert (info.group_ptr.tolist(), info.group_weight.tolist()) == ([0, 1, 4, 5], [1, 2, 3])
    with pytest.raises(ValueError, match="needs the same group_weight in each"):
        queries(([4], [1]), ([4], [2]))
    with pytest.raises(ValueError, match="other rows lie among those of qid 4"):
        queries(([4, 5], None), ([4], None))
    by_size = make([{"data": X[:3], "group": [1, 2]}, {"data": X[:2], "group": [2]}])
    assert by_size.info.group_ptr.tolist() == [0, 1, 3, 5]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (list, ValueError, "X gave no batches"),
        ([(X, ROWS), X], ValueError, "in batch 1, only the earlier rows have label"),
        ([X, {"data": X, "weight": ROWS}], ValueError, "only the later rows have weight"),
        ([X, X[:, :3]], ValueError, "in batch 1, the later rows have 3 features"),
        ([X, sp.csr_array((2, 9))], ValueError, "the later rows have 9 features"),
        ([X, X + np.inf], ValueError, "in batch 1, row 0, column 0 is infinite"),
        ([{"X": X}], TypeError, 'a dict needs its table as "data"'),
        ([{"data": X, "labels": ROWS}], TypeError, "no field 'labels'; did you mean 'label'"),
        ([(X, ROWS, ROWS)], TypeError, r"a tuple must be \(X, label\)"),
        (lambda: X, TypeError, "must return an iterable of batches, not ndarray"),
        (lambda: None, TypeError, "must return an iterable of batches, not NoneType"),
    ],
)
def test_bad_batches_are_named(make, source, error, message):
    with pytest.raises(error, match=message):
        make(source)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([], "X gave 1 batches, and then 0"),
        ([(X, ROWS)] * 2, "in batch 1, X gave other rows"),
        ([(X[:5], ROWS[:5])], "in batch 0, X gave other rows"),
        ([(X[:, :2], ROWS)], "in batch 0, X gave other rows"),
        ([(X[::-1], ROWS[::-1])], "X gave another label"),
    ],
)
def test_only_a_quantile_matrix_needs_two_equal_passes(make, second, message):
    passes = iter([[(X, ROWS)], second])
    if make is gb.DMatrix:
        assert make(passes.__next__).n_rows == 90
    else:
        with pytest.raises(ValueError, match=message):
            make(passes.__next__)
