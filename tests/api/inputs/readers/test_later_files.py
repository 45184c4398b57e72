"""A file with a reference, or to predict, is read as the reference's file was."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.dataset import raw_values
from gbjit.api.inputs import readers
from gbjit.api.inputs.schema import Schema
from tests.api.inputs.readers.reading import read

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan


def record_of(path, as_lightgbm=True, **options):
    """What a later request gets from this file, by way of JSON."""
    request = replace(readers.Request.of(path, options, gb.Dataset), as_lightgbm=as_lightgbm)
    with closing(readers.read(request, 1)) as source:
        info, levels = source.whole()
        record = readers.checked_inherited(json.loads(json.dumps(source.origin.file_options)))
        assert record == source.origin.file_options
    known = Schema(info.feature_names, levels)
    return {"inherited": record, "known": known, "n_known": info.n_features}


def to_predict(path, reference, **options):
    request = readers.Request.of(path, options, gb.Dataset)
    request = replace(request, as_lightgbm=True, to_predict=True, **reference)
    with closing(readers.read(request, 1)) as source:
        assert source.whole()[0].label is None
        parts = [raw_values.copy_of(part.batch) for part in source]
    return np.vstack([part if isinstance(part, np.ndarray) else part.toarray() for part in parts])


def of_array(width, names=None):
    return {"known": Schema(names), "n_known": width}


@pytest.mark.parametrize("as_lightgbm", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        "depth,age\n5,30\n",
        "note,AGE,late,depth,w\nx,30,unknown,5,-1\n",
        "30,,x,5,\n",
        "30,5\n",
    ],
)
def test_only_the_features_are_needed_to_predict(write, text, as_lightgbm):
    options = {"label_column": "late", "ignore_column": "ticket", "weight_column": "w"}
    path = write("age,late,ticket,depth,w\n1,0,a,2,1\n")
    reference = record_of(path, as_lightgbm, **options)
    write("not a weight\n", "data.txt.weight")
    expected = [[30, 0, 5, 0]] if as_lightgbm else [[30, 5]]
    assert_array_equal(to_predict(write(text), reference, header=text[0] != "3"), expected)


def test_a_table_as_wide_as_the_model_has_no_label(write):
    reference = record_of(write("1,5,6,2\n"), weight_column=2)
    assert_array_equal(to_predict(write("7,8,1\n"), reference), [[7, 8, 0]])
    assert_array_equal(to_predict(write("0,7,8,1\n"), reference), [[7, 8, 0]])
    with pytest.raises(ValueError, match=r"there are 5 columns.*label_column="):
        to_predict(write("0,7,8,1,4\n"), reference)


def test_a_model_of_an_array_predicts_a_file_or_asks(write):
    for text, options in [
        ("7,8\n", {}),
        ("1,7,8\n", {"label_column": 0}),
        ("y,a,b\n?,7,8\n", {}),
        ("7,8,1\n", {"label_column": 2}),
        ("901,7,8\n", {"ignore_column": 0}),
    ]:
        assert_array_equal(to_predict(write(text), of_array(2), **options), [[7, 8]])
    assert_array_equal(to_predict(write("b,id,a\n8,x,7\n"), of_array(2, ("a", "b"))), [[7, 8]])
    for text in "a,b,target\n7,8,1\n", "7\n", "1,7,8\n", "5,6,7,8\n":
        with pytest.raises(ValueError, match="label_column="):
            to_predict(write(text), of_array(2))
    with pytest.raises(ValueError, match=r"lacks columns .*\['b'\]"):
        to_predict(write("a,c\n7,8\n"), of_array(2, ("a", "b")))


def test_a_feature_of_the_model_cannot_be_given_a_role(write):
    reference = record_of(write("y,a,b\n1,2,3\n"))
    with pytest.raises(ValueError, match="'b' is a feature"):
        to_predict(write("a,b\n2,3\n"), reference, ignore_column="b")


def test_a_later_dataset_may_lack_columns_with_a_role(write):
    train = gb.Dataset(write("y,u,w,v,key\n1,2,3,4,a\n"), weight_column="w", ignore_column="key")
    X, info = read(write("v,u\n8,9\n"), reference=train)
    assert (X.tolist(), info.label, info.weight) == ([[9, 0, 8, 0]], None, None)
    X, info = read(write("v,y,u,row\n8,1,9,x\n"), reference=train, ignore_column="row")
    assert (X.tolist(), info.label.tolist(), info.weight) == ([[9, 0, 8, 0]], [1], None)
    with pytest.raises(ValueError, match=r"lacked: \['mass'\]"):
        read(write("y,u,mass,v\n1,2,3,4\n"), reference=train)


def test_features_that_were_added_since_are_matched_by_name(write):
    train = gb.Dataset(write("y,key,u\n1,a,2\n"), ignore_column="key")
    train = train.add_features_from(gb.Dataset(pd.DataFrame({"v": [3]})))
    assert read(write("v,u\n8,9\n"), reference=train)[0].tolist() == [[0, 9, 8]]
    with pytest.raises(ValueError, match="label_column="):
        read(write("1,0,9,8\n"), reference=train)


def test_without_names_it_must_be_clear_which_columns_are_absent(write):
    train = gb.Dataset(write("1,5,6,2\n"), weight_column=2)
    path = write("1,7,8\n")
    with pytest.raises(ValueError, match=r"no names tell which are absent.*label_column="):
        read(path, reference=train)
    assert read(path, reference=train, label_column=0)[0].tolist() == [[7, 8, 0]]
    X, info = read(path, reference=train, label_column=None)
    assert (X.tolist(), info.weight.tolist()) == ([[1, 7, 0]], [8])


@pytest.mark.parametrize("header", ["", "w,a,y,b\n"])
def test_columns_keep_their_meaning_between_the_two_numberings(write, header):
    path, later = write(header + "2,5,1,6\n" * 3), write(header + "3,7,0,8\n", "later")
    by_xgboost = record_of(path, False, label_column=2, weight_column=0)
    by_lightgbm = record_of(path, True, label_column=2, ignore_column=2)
    assert_array_equal(to_predict(later, by_xgboost), [[7, 8]])
    request = replace(readers.Request.of(later, {}, gb.DMatrix), **by_lightgbm)
    with closing(readers.read(request, 1)) as source:
        assert source.whole()[0].label.tolist() == [0]
        assert raw_values.copy_of(next(iter(source)).batch).tolist() == [[3, 7, 0]]


def test_a_matrix_hands_its_columns_on_to_a_dataset_and_to_a_matrix(write):
    path = write("2,5,1,6\n1,7,0,8\n" * 3)
    first = gb.QuantileDMatrix(path, label_column=2, weight_column=0)
    X, info = read(write("3,7,1,6\n"), reference=gb.Dataset(first))
    assert (X.tolist(), info.label.tolist(), info.weight.tolist()) == ([[7, 6]], [1], [3])
    later = gb.QuantileDMatrix(write("3,7,1,6\n"), ref=first)
    assert (later.n_features, later.info.weight.tolist()) == (2, [3])


@pytest.mark.parametrize(
    "text",
    [
        "y;a;b\n1;1,5;-9\n",
        "1\t1,5\t-9\n",
        "y,a,b\n1,1.5,-9\n",
        "y;a;b\n1;1.5;-9.0\n",
        "a|b\n1.5|-9\n",
    ],
)
def test_spellings_are_inherited_unless_a_file_is_plainly_otherwise(write, text):
    reference = record_of(write("y;a;b\n1;0,5;2\n"), decimal=",", na_values="-9")
    assert_array_equal(to_predict(write(text), reference), [[1.5, NAN]])


def test_an_inherited_decimal_comma_is_never_a_delimiter_or_a_group(write):
    reference = record_of(write("1;0,5\n"), decimal=",")
    assert_array_equal(to_predict(write("1,5\n2,25\n"), reference), [[1.5], [2.25]])
    with pytest.raises(ValueError, match=r"'1\.000'.*without grouping"):
        to_predict(write("1;1.000\n"), reference)


def test_the_references_comma_never_splits_a_decimal(write):
    train = gb.Dataset(write("y,town,size\n1,Oslo,2.5\n"), categorical_feature=[0])
    path = write("1;Oslo;-4,75\n0;Oslo;3,25\n")
    with pytest.raises(ValueError, match='decimal=","'):
        read(path, reference=train)
    assert read(path, reference=train, decimal=",")[0].tolist() == [[0, -4.75], [0, 3.25]]


def test_markers_of_missing_hold_in_parquet(write):
    reference = record_of(write("y,a,b\n1,2,3\n"), na_values="-9")
    table = pd.DataFrame({"b": pd.array([None, -9], "Int64"), "a": [-9.0, 4]})
    assert_array_equal(to_predict(write(table.to_parquet()), reference), [[NAN, NAN], [4, NAN]])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "iso2022_jp_2"])
def test_a_later_file_has_the_same_encoding_or_utf8(write, encoding):
    text = "y,town\n1,Bern\n0,Zürich\n"
    train = gb.Dataset(write(text.encode(encoding)), encoding=encoding, categorical_feature=[0])
    for later in text.encode(encoding), text.encode():
        assert read(write(later), reference=train)[0].tolist() == [[0], [1]]


def test_skipped_lines_are_inherited_only_if_they_are_the_same(write):
    reference = record_of(write("400,410,430\n1,5,6\n"), skip_rows=1)
    assert_array_equal(to_predict(write("400,410,430\n0,7,8\n"), reference), [[7, 8]])
    with pytest.raises(ValueError, match="give skip_rows="):
        to_predict(write("1,5,6\n0,7,8\n"), reference)
    assert len(to_predict(write("1,5,6\n0,7,8\n"), reference, skip_rows=0)) == 2
    reference = record_of(write("Sales, 2024\n1,5,6\n"), skip_rows=1)
    assert len(to_predict(write("1,5,6\n0,7,8\n"), reference)) == 2


def test_a_header_and_a_delimiter_need_not_be_the_references(write):
    reference = record_of(write("y:a:b\n1:5:6\n"), header=True, delimiter=":")
    for text in "b:a\n8:7\n", "7,8\n", "1\t7\t8\n":
        assert_array_equal(to_predict(write(text), reference), [[7, 8]])


def test_a_delimiter_at_the_end_never_passes_for_a_label(write):
    reference = record_of(write("1,5,6\n"))
    assert_array_equal(to_predict(write("1,7,8,\n"), reference), [[7, 8]])
    with pytest.raises(ValueError, match="last column is empty"):
        to_predict(write("7,8,\n"), reference)
    assert_array_equal(to_predict(write("7,8,\n"), reference, label_column=0), [[8, NAN]])
    with pytest.warns(UserWarning, match="ends with a delimiter"):
        reference = record_of(write("1,5,6,\n"))
    with pytest.raises(ValueError, match="last column is not empty"):
        to_predict(write("1,7,8\n"), reference)


@pytest.mark.parametrize("label", ["", "0 ", "? ", "1,2 ", "nan:-1 ", "qid:1 "])
def test_libsvm_to_predict_may_have_any_label(write, label):
    reference = record_of(write("1 1:2 3:4\n"), indexing_mode=1, ignore_column=1)
    path = write(f"{label}1:5 2:6 3:7 9:1\n")
    assert_array_equal(to_predict(path, reference), [[5, 0, 7]])


def damaged(value):
    """Each record that differs from this one in one place."""
    yield from (None, "x", -1, [[]], {"x": 0})
    if isinstance(value, dict):
        for key, own in value.items():
            yield from ({**value, key: other} for other in damaged(own))
    elif isinstance(value, list):
        yield from ([*value, other] for other in (0, 7))
    else:
        yield 7


def test_a_damaged_record_is_refused_or_harmless(write):
    path = write("y,a,w,b\n1,5,1,6\n")
    reference = record_of(path, weight_column="w")
    record = reference["inherited"] | record_of(write("1 1:2\n", "svm"))["inherited"]
    later, n_refused = write("1,5,1,6\n", "later"), 0
    for other in damaged(record):
        try:
            checked = readers.checked_inherited(other)
        except (ValueError, TypeError):
            n_refused += 1
        else:
            values = to_predict(later, reference | {"inherited": checked})
            assert values.tolist() == [[5, 0, 6]]
    assert n_refused > 150
