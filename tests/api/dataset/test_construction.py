"""What a Dataset accepts, and where its mappers come from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.inputs import dense

X = np.random.default_rng(0).integers(0, 9, (50, 3)).astype(float)


def bins(ds):
    return [ds.feature_bins(j).tolist() for j in range(ds.n_features)]


def frame(letters, numbers):
    return pd.DataFrame({"c": pd.Categorical(letters), "x": numbers})


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.astype(">f8"),
        lambda a: a.astype("f2"),
        lambda a: a[::-1].copy()[::-1],
        lambda a: np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape),
        np.asfortranarray,
        pd.DataFrame,
    ],
)
def test_any_layout_gives_the_same_bins_in_any_number_of_chunks(form, monkeypatch):
    monkeypatch.setattr(dense, "CHUNK_CELLS", 1)
    monkeypatch.setattr(dense, "MIN_CHUNK_ROWS", 7)
    ours, plain = (gb.Dataset(table, categorical_feature=[1]) for table in (form(X), X))
    assert (ours.bin_mappers, bins(ours)) == (plain.bin_mappers, bins(plain))


def test_masked_cells_are_missing():
    masked = np.ma.masked_equal(X, 4)
    assert bins(gb.Dataset(masked)) == bins(gb.Dataset(masked.filled(np.nan)))


@pytest.mark.parametrize("table", [X, np.asfortranarray(X), X[:, 0].copy()[:, None]])
def test_the_callers_table_is_neither_changed_nor_kept(table):
    given = table.copy(order="K")
    ds = gb.Dataset(given)
    assert_array_equal(given, table)
    given[:] = 0
    assert bins(ds) == bins(gb.Dataset(table))


def test_arrays_that_kernels_trust_cannot_be_made_writable(small):
    for array in small.feature_bins(0), small.bin_offsets:
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.setflags(write=True)


def test_unusable_columns_keep_their_numbers():
    ds = gb.Dataset([[np.nan, 0, 5, 1], [np.nan, 0, 5, 2]], min_data_in_bin=1, use_missing=False)
    assert [mapper.n_bins for mapper in ds.bin_mappers] == [0, 0, 2, 3]
    assert bins(ds) == [[0, 0], [0, 0], [1, 1], [1, 2]]
    assert (ds.bin_mappers[0].value_to_bin(3.0), ds.bin_mappers[0].missing_bin) == (0, None)
    with pytest.raises(ValueError, match="feature 1 has no bins"):
        ds.real_threshold(1, 0)


@pytest.mark.parametrize("shape", [(0, 2), (2, 0), (0, 0), (1, 2), (4, 2)])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_table_with_nothing_usable_has_an_empty_histogram(shape, form):
    table = np.zeros(shape)
    table[:, :1] = -1  # a category that is missing
    ds = gb.Dataset(form(table), categorical_feature=range(shape[1] // 2))
    assert (ds.n_rows, ds.n_features, ds.nbytes) == (*shape, 0)
    hist = ds.construct_histograms(np.ones(shape[0]), count=True)
    assert ds.fix_histogram(hist, [0, 0]).shape == (0, 2)


def test_any_string_names_a_feature():
    names = ["distance, km", "[a].[b]", "größe"]
    ds = gb.Dataset(X, feature_name=names, categorical_feature=["größe"])
    assert [ds.feature_bins(name).tolist() for name in names] == bins(ds)
    assert [mapper.is_categorical for mapper in ds.bin_mappers] == [False, False, True]


def test_a_reference_lends_its_mappers_names_and_options():
    train = gb.Dataset(X, feature_name=["a", "b", "c"], categorical_feature=[1], max_bin=4)
    later = np.array([[-99, 100, np.nan], [99, X[0, 1], np.inf]])
    ds = gb.Dataset(later, reference=train, max_bin=4, categorical_feature=["b"])
    assert (ds.bin_mappers, ds.feature_names) == (train.bin_mappers, ("a", "b", "c"))
    assert bins(ds) == [[0, 3], [0, train.feature_bins(1)[0]], [0, 3]]
    assert bins(gb.Dataset(X, reference=ds, max_bin=4)) == bins(train)


def test_a_later_frame_is_matched_by_column_name_and_category():
    train = gb.Dataset(frame(["a", "b", "c", None], [1.0, 2, 3, 4]), min_data_in_bin=1)
    assert bins(train) == [[1, 2, 3, 0], [1, 2, 3, 4]]
    later = frame(["c", "b", "d"], [4.0, 3, 1])[["x", "c"]]
    assert bins(gb.Dataset(later, reference=train)) == [[3, 2, 0], [4, 3, 1]]
    with pytest.raises(ValueError, match=r"lacks columns .*'c'"):
        gb.Dataset(later[["x"]], reference=train)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"X": X[:, :2]}, ValueError, "2 columns, but the reference has 3"),
        ({"max_bin": 9}, ValueError, "max_bin is 9, but the reference was binned with 4"),
        ({"forced_bins": {0: [1]}}, ValueError, "forced_bins is"),
        ({"categorical_feature": [0]}, ValueError, r"is \[0\], but the reference has \[\]"),
        ({"bin_mappers": {}}, TypeError, "not both"),
        ({"reference": X}, TypeError, "must be a gbjit.Dataset"),
    ],
)
def test_disagreeing_with_the_reference_is_an_error(arguments, error, message):
    with pytest.raises(error, match=message):
        gb.Dataset(**{"X": X, "reference": gb.Dataset(X, max_bin=4)} | arguments)


def test_own_mappers_are_used_as_they_are_and_the_rest_are_found():
    own, found = gb.BinMapper([2, 5]), gb.Dataset(X).bin_mappers
    for given in {1: own}, {"b": own}, [None, own, None]:
        ds = gb.Dataset(X, feature_name=["a", "b", "c"], bin_mappers=given)
        assert ds.bin_mappers == (found[0], own, found[2])
        assert_array_equal(ds.feature_bins(1), np.searchsorted([2, 5], X[:, 1]))


def test_a_borrowed_mapper_matches_categories_by_value():
    train = gb.Dataset(frame(["a", "b", "c", None], [1.0, 2, 3, 4]), min_data_in_bin=1)
    ds = gb.Dataset(frame(["c", "b", "d"], [1.0, 2, 3]), bin_mappers={"c": train.bin_mappers[0]})
    assert ds.feature_bins("c").tolist() == [3, 2, 0]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"bin_mappers": [None]}, ValueError, "1 bin_mappers for 3 features"),
        ({"bin_mappers": {0: [1, 2]}}, TypeError, r"as in BinMapper\(edges\)"),
        ({"bin_mappers": {-1: gb.BinMapper([1])}}, IndexError, "feature -1"),
        ({"bin_mappers": gb.BinMapper([1])}, TypeError, "a dict by feature"),
        (
            {"bin_mappers": {1: gb.BinMapper([1])}, "categorical_feature": [1]},
            ValueError,
            "categorical_feature lists feature 1, but its mapper is numerical",
        ),
    ],
)
def test_bad_own_mappers_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        gb.Dataset(X, **arguments)


def test_numeric_categories_are_matched_by_value_and_never_taken_for_codes():
    frame = pd.DataFrame({"month": pd.Categorical([1, 2, 3] * 50)})
    ds = gb.Dataset(frame)
    left, _ = ds.split("month", [ds.bin_threshold("month", 1)])
    assert frame.month[left].unique().tolist() == [1]
    assert [ds.real_threshold("month", b) for b in range(4)] == [None, 1, 2, 3]
    with pytest.raises(ValueError, match="'month' had numbers for categories"):
        gb.Dataset(frame.to_numpy(), reference=ds)


def test_the_threshold_of_ranked_categories_is_one_of_them():
    sizes = pd.Categorical(["S", "M", "L"] * 5, ["S", "M", "L"], ordered=True)
    ds = gb.Dataset(pd.DataFrame({"size": sizes}))
    assert [ds.real_threshold(0, b) for b in range(3)] == ["S", "M", "L"]
    assert ds.bin_threshold(0, ["S", "M", "L"]).tolist() == [0, 1, 2]


def test_names_cannot_move_away_from_their_bins():
    X = np.arange(20.0).reshape(10, 2)
    reference = gb.Dataset(X, feature_name=["a", "b"])
    assert gb.Dataset(X, feature_name=["a", "c"], reference=reference).feature_names == ("a", "c")
    with pytest.raises(ValueError, match="'b' as column 0, but the reference has it as column 1"):
        gb.Dataset(X[:, ::-1], feature_name=["b", "a"], reference=reference)
