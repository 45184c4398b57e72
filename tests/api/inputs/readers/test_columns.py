"""Which column is what, at each door, beside LightGBM's and XGBoost's own loaders."""

import sys

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.api.dataset.tables import assert_same, bins_of
from tests.api.inputs.readers.reading import cells_of, read
from tests.oracles.lightgbm_bins import read_features

pytestmark = [
    pytest.mark.usefixtures("blocks"),
    pytest.mark.filterwarnings("error:in .*, :UserWarning"),
]

LIGHTGBM = {
    "precise_float_parser": True, "enable_bundle": False, "is_enable_sparse": False,
    "feature_pre_filter": False, "verbose": -1,
    "num_threads": 1,  # more can crash it on an .init file of several columns
}  # fmt: skip


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame({
        "a": rng.normal(size=60), "w": rng.integers(1, 9, 60) / 4, "y": rng.integers(0, 3, 60),
        "q": np.repeat([7, 2, 5], 20), "id": np.arange(60), "c": rng.integers(0, 4, 60),
    })  # fmt: skip


@pytest.fixture
def path(frame, tmp_path):
    frame.to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


def assert_as_lightgbm(path, **options):
    ds = gb.Dataset(path, **options)
    theirs = lgb.Dataset(path, params=LIGHTGBM | options).construct()
    for j, feature in enumerate(read_features(theirs)):
        assert ds.bin_mappers[j].n_bins == (feature.n_bins if feature else 0)
        assert feature is None or np.array_equal(ds.feature_bins(j), feature.bins)
    assert ds.n_features == theirs.num_feature()
    assert ds.feature_names in (None, tuple(theirs.get_feature_name()))
    fields = {"label": "label", "weight": "weight", "group": "group_ptr", "position": "position"}
    for name, ours in (fields | {"init_score": "base_margin"}).items():
        assert_array_equal(getattr(ds.info, ours), theirs.get_field(name), name)
    return ds


@pytest.mark.filterwarnings("ignore:categorical_feature keyword")
@pytest.mark.parametrize(
    "columns",
    [
        (2, 1, 2, 3, "4"),
        ("2", "1", "2", "0,3", "4"),
        ("name:y", "name:w", "name:q", "name:id,a", "name:c"),
    ],
)
def test_lightgbms_columns(path, columns):
    names = "label_column", "weight_column", "group_column", "ignore_column", "categorical_feature"
    ds = assert_as_lightgbm(path, header=True, **dict(zip(names, columns, strict=True)))
    assert [mapper.n_bins for mapper in ds.bin_mappers][1:] == [0, 0, 0, 5]


def test_lightgbms_side_files(frame, write):
    path = write(frame[["y", "a", "c"]].to_csv(header=False, index=False, sep="\t"))
    write("0.5\n2\n" * 30, "data.txt.weight")
    write("25\n35\n", "data.txt.query")
    write("0.25\t-1\n1\t3\n" * 30, "data.txt.init")
    write("top\nside\ntop\n" * 20, "data.txt.position")
    info = assert_as_lightgbm(path).info
    assert (info.base_margin.shape, info.position[:3].tolist()) == ((60, 2), [0, 1, 0])
    assert gb.DMatrix(path).info.weight is None  # as in XGBoost


def test_side_files_as_saved_and_what_overrides_them(path, write, frame):
    write("\ufeffweight\r\n" + "3\r\n\r\n" * 60, "a.csv.weight")
    write("1\n", "a.csv.query")
    options = {"label_column": "y", "group": [60]}
    assert_array_equal(gb.Dataset(path, **options).info.weight, [3] * 60)
    assert_array_equal(gb.Dataset(path, weight_column="w", **options).info.weight, frame.w)
    assert_array_equal(gb.Dataset(path, weight=frame.id, **options).info.weight, frame.id)
    with pytest.raises(ValueError, match=r"a\.csv\.query, group .* adds up to 1 for 60 rows"):
        gb.Dataset(path, label_column="y")
    for text, message in ("3\n" * 120, "120 rows for 60"), ("3\n1,5\n", "line 2 has '1,5'"):
        write(text, "a.csv.weight")
        with pytest.raises(ValueError, match=rf"a\.csv\.weight, .*{message}"):
            gb.Dataset(path, **options)


@pytest.mark.filterwarnings("ignore:.*[Tt]ext file input")
@pytest.mark.parametrize("query", ["", "&label_column=2", "&label_column=2&weight_column=1"])
def test_xgboosts_uri(frame, write, query):
    frame["a"] = (frame.a * 8).round().where(frame.a > -1) / 8  # its parser misrounds others
    uri = f"{write(frame.to_csv(header=False, index=False, sep=';'))}?format=csv&delimiter=;{query}"
    ours, theirs = gb.DMatrix(uri), xgb.DMatrix(uri)
    assert_array_equal(cells_of(ours), cells_of(theirs))
    for mine, own in (ours.info.label, theirs.get_label()), (ours.info.weight, theirs.get_weight()):
        assert_array_equal([] if mine is None else mine, own)


def test_a_matrix_drops_the_columns_that_are_no_features(path, frame):
    options = {"label_column": ["Y", "id"], "weight_column": 1, "group_column": "q"}
    fields = {"label": frame[["y", "id"]], "weight": frame.w, "qid": frame.q}
    ours, expected = gb.DMatrix(path, **options), gb.DMatrix(frame[["a", "c"]], **fields)
    assert_array_equal(cells_of(ours), cells_of(expected))
    assert_same(gb.Dataset(ours), gb.Dataset(expected))
    ours = gb.QuantileDMatrix(path, **options)
    assert_same(gb.Dataset(ours), gb.Dataset(gb.QuantileDMatrix(expected)))


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_flights_equal_their_frame(flights, tmp_path, monkeypatch, suffix, n_threads):
    monkeypatch.setattr("gbjit.api.inputs.readers.stream.BLOCK", 5_000)
    monkeypatch.setattr("gbjit.api.inputs.readers.parquet.MIN_BATCH_ROWS", 300)
    X, y = flights[0][:2_000], flights[1][:2_000].astype(int)
    texts = list(X.select_dtypes("category"))
    X = X.assign(**{name: X[name].cat.remove_unused_categories() for name in texts})
    X = X.astype({name: float for name in X if name not in texts})
    getattr(X.assign(late=y), f"to_{suffix}")(path := tmp_path / f"a.{suffix}", index=False)
    options = {"bin_construct_sample_cnt": 700, "feature_pre_filter": True, "n_threads": n_threads}
    ds = gb.Dataset(path, label_column="late", categorical_feature=texts, **options)
    assert texts
    assert_same(ds, gb.Dataset(X, y, **options))


def test_text_is_matched_to_the_reference_by_name_and_value(write):
    text = "y,town,n\n" + "1,Oslo,10\n0, Bern,20\n1,NA,10\n" * 9
    train = gb.Dataset(write(text), categorical_feature=["town", "n"])
    assert [mapper.levels for mapper in train.bin_mappers] == [("Bern", "Oslo"), None]
    later = write("N,Town,y\n20,Oslo,0\n10,Rome,1\n")
    frame = pd.DataFrame({"town": ["Oslo", "Rome"], "n": [20, 10]})
    assert_same(gb.Dataset(later, reference=train), gb.Dataset(frame, [0, 1], reference=train))
    with pytest.raises(ValueError, match=r"'Oslo' in column 'town'.*categorical_feature"):
        gb.Dataset(write(text))


@pytest.mark.parametrize(
    "levels", [[10, 20], ["01", "1"], ["NA", "NO"], [False, True], [" a", " b"], [2**60, 2**60 + 1]]
)
def test_categories_of_a_frame_are_found_in_a_file(write, levels):
    frame = pd.DataFrame({"c": pd.Categorical(levels * 9)})
    train, path = gb.Dataset(frame), write(frame[::-1].assign(y=1).to_csv(index=False))
    assert_array_equal(bins_of(gb.Dataset(path, reference=train)), bins_of(train)[::-1])
    ref = gb.QuantileDMatrix(frame)
    assert_array_equal(cells_of(gb.QuantileDMatrix(path, label_column=1, ref=ref)), [[1], [0]] * 9)


def test_a_matrix_takes_text_where_the_type_is_c(write):
    matrix = gb.DMatrix(write("k,n\nb,1\na,2\n"), feature_types=["c", "q"])
    assert (matrix.levels, cells_of(matrix).tolist()) == ({0: ("a", "b")}, [[1, 1], [0, 2]])


def test_given_mappers_keep_their_codes(write):
    mappers = gb.Dataset(pd.DataFrame({"c": pd.Categorical(["x", "y", "z"] * 9)})).bin_mappers
    ds = gb.Dataset(write("y,c\n1,z\n0,y\n"), categorical_feature=[0], bin_mappers=mappers)
    assert_array_equal(ds.feature_bins(0), mappers[0].value_to_bin([2, 1]))


def test_a_later_file_inherits_the_columns_of_its_reference(frame, write):
    path = write(frame.to_csv(header=False, index=False))
    train = gb.Dataset(path, label_column=2, weight_column=1, ignore_column=3)
    assert_same(gb.Dataset(path, reference=train), train)
    assert gb.Dataset(path, reference=train, weight_column=None).info.weight is None


def test_a_model_from_a_file_predicts_its_frame(frame, tmp_path):
    frame = frame.assign(id="row " + frame.id.astype(str), q="q" + frame.q.astype(str))
    frame.to_csv(tmp_path / "a.csv", index=False)
    ds = gb.Dataset(tmp_path / "a.csv", label_column="y", ignore_column="id", group_column="q")
    gb.train({"min_data_in_leaf": 5}, ds, 3).save(tmp_path / "model")
    ds.save(tmp_path / "ds")
    booster = gb.Booster.load(tmp_path / "model")
    scores = booster.predict(gb.Dataset(tmp_path / "ds"))
    assert scores.std() > 0
    assert_array_equal(booster.predict(frame.drop(columns="y")), scores)


def test_a_label_in_doubt(path, frame):
    with pytest.raises(ValueError, match=r"would be 'a'.*there is a column 'y'.*label_column="):
        gb.Dataset(path)
    with pytest.raises(TypeError, match="label_column=None"):
        gb.Dataset(path, frame.y)
    assert gb.Dataset(path, frame.y, label_column=None).n_features == 6
    assert_array_equal(gb.Dataset(path, frame.y, label_column=0).info.label, frame.y)


@pytest.mark.parametrize(
    "header",
    [
        "size,rooms,Target", "size,y,rooms", "y,size,label", "petal,sepal,class", "x0,x1,out",
        "size,rooms,is_target", "Unnamed: 0,sold,a", "PassengerId,survived,age", "row,sold,a",
        "customer id,churn,age", "date,sold,a", "label,a,target",
        "price,size,id", "class,age,survived", "V1,V2,V3", "target_speed,age,y",
    ],
)  # fmt: skip
def test_a_header_that_speaks_against_column_0(write, header):
    text = f"{header}\n1,2,3\n4,5,6\n"
    for path in write(text), write(pd.read_csv(write(text)).to_parquet(), "a.parquet"):
        with pytest.raises(ValueError, match=r"the label would be .*label_column="):
            gb.Dataset(path)
        assert gb.Dataset(path, label_column=1).info.label.tolist() == [2, 5]
    with pytest.raises(ValueError, match="label_column="):
        gb.Dataset(write(text), header=True)


@pytest.mark.parametrize("header", ["label,x,y", "Target,class,age", "y,x1,x2"])
def test_a_header_that_allows_column_0(write, header):
    assert gb.Dataset(write(f"{header}\n1,2,3\n4,5,6\n")).info.label.tolist() == [1, 4]


def test_the_column_that_a_frame_lacks_is_the_label_only_if_plausible(write):
    train = gb.Dataset(pd.DataFrame({"a": [1, 2], "b": [4, 5]}))
    assert read(write("label,a,b\n9,1,4\n"), reference=train)[1].label.tolist() == [9]
    assert read(write("a,b,target\n1,4,9\n"), reference=train)[1].label.tolist() == [9]
    for header in "order_id,a,b", "price,a,b", "a,b,region":
        with pytest.raises(ValueError, match="label_column"):
            read(write(f"{header}\n9,1,4\n"), reference=train)


def test_a_query_is_a_run_of_rows(write):
    assert read(write("1,7\n0,7\n1,2\n"), group_column=0)[1].group_ptr.tolist() == [0, 2, 3]
    with pytest.raises(ValueError, match="other rows lie among those of qid 7"):
        read(write("1,7\n0,7\n1,2\n0,7\n"), group_column=0)


@pytest.mark.parametrize(
    ("door", "text", "options", "message"),
    [
        (gb.DMatrix, "inf,1", {}, "line 22, column 0 is infinite"),
        (gb.QuantileDMatrix, "1,1e39", {}, "line 22, column 1 is infinite"),
        (gb.Dataset, "1,0.5", {"categorical_feature": [0]}, "line 22, column 0 holds 0.5"),
        (gb.Dataset, "1,-1", {"weight_column": 0}, "not be negative, but line 22 is -1"),
        (gb.Dataset, "1,NA", {"group_column": 0}, "line 22 names no query"),
    ],
)
def test_a_bad_value_is_placed_by_its_line(write, door, text, options, message):
    with pytest.raises(ValueError, match=message):
        door(write("\n" + "1,2\n" * 20 + text), **options)


@pytest.mark.parametrize("door", [gb.Dataset, gb.DMatrix, gb.QuantileDMatrix])
@pytest.mark.parametrize(
    ("query", "options", "error", "message"),
    [
        ("", {"lable_column": 0}, TypeError, "did you mean 'label_column'"),
        ("", {"n_thread": 1}, TypeError, "did you mean 'n_threads'"),
        ("", {"label_column": 6}, IndexError, "label_column is 6, but column 6 is out of range"),
        ("", {"label_column": -1}, IndexError, "column -1 is out of range"),
        ("", {"label_column": "idd"}, ValueError, "did you mean 'id'"),
        ("", {"label_column": 1.0}, TypeError, "must be an integer"),
        ("", {"label_column": "y", "header": False}, ValueError, "has no header"),
        ("", {"label_column": "y", "ignore_column": "y"}, ValueError, "cannot also be"),
        ("", {"label_column": "y", "weight_column": "w,a"}, ValueError, "one column, not 2"),
        ("", {"delimiter": ", "}, ValueError, "one ASCII character"),
        ("", {"delimiter": "."}, ValueError, "both '.'"),
        ("", {"encoding": "zip"}, ValueError, "text encoding"),
        ("", {"na_values": [-999]}, TypeError, "must be strings"),
        ("", {"indexing_mode": 1}, ValueError, "does not apply to the format csv"),
        ("", {"format": "parquet"}, ValueError, "a.csv, .*Parquet"),
        ("?format=libfm", {}, ValueError, "only csv, tsv, libsvm, parquet"),
        ("?formt=csv", {}, ValueError, "did you mean 'format'"),
        ("?header=maybe", {}, ValueError, "one valid value for header"),
        ("?format=csv", {"format": "csv"}, TypeError, "give it once"),
        ("?format=csv#", {}, ValueError, "names no cache"),
        ("?format=csv#a.cache", {"cache_dir": "."}, TypeError, "give it once"),
        ("x?format=csv", {}, FileNotFoundError, "a.csvx"),
    ],
)
def test_bad_options(path, door, query, options, error, message):
    with pytest.raises(error, match=message):
        door(f"{path}{query}", **options)


@pytest.mark.parametrize("door", [gb.Dataset, gb.DMatrix, gb.QuantileDMatrix])
def test_options_are_never_ignored(door, tmp_path):
    with pytest.raises(TypeError, match="header is an option for files"):
        door([[1.0]], header=True)
    (gb.Dataset if door is gb.Dataset else gb.DMatrix)([[1.0]], [0]).save_binary(tmp_path / "a")
    with pytest.raises(ValueError, match=r"binary .* header does not apply"):
        door(tmp_path / "a", header=True)


def test_a_file_whose_name_looks_like_a_uri(write):
    assert gb.DMatrix(str(write("1,2\n", "a?b=c#d"))).n_features == 2


def test_the_missing_extra_is_named(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match=r"gbjit\[files\]"):
        gb.Dataset(path)


@pytest.mark.parametrize("twin", ["BÉRN", "Be\u0301rn", "Bérn."])
def test_one_category_typed_in_two_ways(write, twin):
    text, options = "y,TOWN\n" + "1,Bérn\n" * 9, {"categorical_feature": ["town"]}
    train = gb.Dataset(write(text), **options)
    with pytest.warns(UserWarning, match="which are two categories"):
        assert len(gb.Dataset(write(f"{text}0,{twin}"), **options).bin_mappers[0].levels) == 2
    later = write(f"y,town\n0,{twin}\n1,Bérn")
    if twin == "Be\u0301rn":  # the same text in another Unicode form
        assert read(later, reference=train)[0].tolist() == [[0], [0]]
    else:
        with pytest.raises(ValueError, match=r"where the reference has 'B\\xe9rn'; spell it as"):
            gb.Dataset(later, reference=train)


def test_inherited_columns_go_by_name(write):
    options = {"label_column": 0, "weight_column": 0, "na_values": "-9"}
    train = gb.Dataset(write("cost,w,x\n1,1,10\n0,2,-9\n"), **options)
    X, info = read(write("x,cost,w\n10,1,3\n-9.0,0,4\n"), reference=train)
    assert_array_equal(X, [[0, 10], [0, np.nan]])
    assert (info.label.tolist(), info.weight.tolist()) == ([1, 0], [3, 4])
    assert read(write("w,x\n1,2\n"), reference=train)[1].label is None
    with pytest.raises(ValueError, match="no column is named 'cost'"):
        read(write("w,x,id\n1,2,3\n"), reference=train)
    with pytest.raises(ValueError, match="no column is named 'cost'"):
        read(write("w,x,id\n1,2,3\n"), reference=train.subset([0, 1]))
    numbered = write("10,20,30\n1,1,2\n")
    assert (
        gb.Dataset(numbered, reference=gb.Dataset(numbered, header=True, label_column=0)).n_rows
        == 1
    )


def test_categories_that_all_miss_the_reference_warn(write):
    train = gb.Dataset(write("y,c\n1,1\n0,2\n1,x\n"), categorical_feature=[0])
    with pytest.warns(UserWarning, match="none is among the reference's categories"):
        X, _ = read(write("y,c\n1,u\n0,v\n"), reference=train)
    assert np.isnan(X).all()


@pytest.mark.parametrize("cell", ["1.0", "2", "X"])
def test_a_category_that_a_spreadsheet_respelled_is_refused(write, cell):
    train = gb.Dataset(write("y,c\n1,1\n0,002\n1,x\n"), categorical_feature=[0])
    with pytest.raises(ValueError, match=f"column 'c' has '{cell}', where the reference has"):
        gb.Dataset(write(f"y,c\n1,1\n0,{cell}\n"), reference=train)


def test_among_text_only_the_exact_spellings_are_missing(write):
    matrix = gb.DMatrix(
        write('n, "c"\n1,Na\n2, "none"\n3,NA\n4,none\n5,K\n'), feature_types=["q", "c"]
    )
    assert (matrix.feature_names, matrix.levels, matrix.nnz) == (
        ("n", "c"),
        {1: ("K", "Na", "none")},
        9,
    )


@pytest.mark.parametrize("export", ["to_lightgbm", "to_xgboost"])
def test_exports_take_numbers_in_an_ignored_column_of_text(write, export):
    ds = gb.Dataset(write("y,id,x\n" + "1,a,5\n0,b,6\n" * 30), ignore_column="id")
    booster, frame = gb.train({}, ds, 2), pd.DataFrame({"id": 0, "x": [5, 6]})
    theirs = getattr(booster, export)()
    scores = theirs.predict(frame) if export == "to_lightgbm" else theirs.inplace_predict(frame)
    np.testing.assert_allclose(scores, booster.predict(ds)[:2], atol=1e-6)
