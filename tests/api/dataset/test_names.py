"""Where columns have names, they are matched by name or refused, binned or not."""

import numpy as np
import pandas as pd
import pytest

import gbjit as gb

# Both columns have the same values, so their bins cannot tell them apart.
FRAME = pd.DataFrame({"stars": np.arange(120) % 4, "rooms": np.arange(120) // 30})
Y = FRAME["stars"].to_numpy()
SWAPPED, OTHER = FRAME[["rooms", "stars"]], FRAME.set_axis(["stars", "beds"], axis=1)
LATER = pytest.mark.parametrize(
    ("frame", "message"),
    [(SWAPPED, "'rooms' as column 0"), (OTHER, "'beds' as column 1")],
    ids=["moved", "other"],
)


@LATER
def test_a_dataset_with_equal_bins_is_not_read_by_position(frame, message):
    ds, later = gb.Dataset(FRAME, Y), gb.Dataset(frame, Y)
    booster = gb.train({}, ds, 2)
    assert later.bin_mappers == ds.bin_mappers and not ds.check_align(later)
    tree = booster.trees[0]
    for use in booster.predict, tree.apply, tree.partition:
        with pytest.raises(ValueError, match=message):
            use(later)
    with pytest.raises(ValueError, match=message):
        gb.train({}, ds, 2, valid_sets=later)


@LATER
def test_nor_is_a_quantile_matrix_or_a_binary_file(frame, message, tmp_path):
    ds, later = gb.Dataset(gb.QuantileDMatrix(FRAME, Y)), gb.QuantileDMatrix(frame)
    with pytest.raises(ValueError, match=message):
        gb.train({}, ds, 2).predict(later)
    with pytest.raises(ValueError, match=message):
        gb.Dataset(later, reference=ds)
    for save in gb.Dataset.save, gb.Dataset.save_binary:
        save(gb.Dataset(frame, Y), tmp_path / "later")
        with pytest.raises(ValueError, match=message):
            gb.Dataset(tmp_path / "later", reference=gb.Dataset(FRAME))


def test_names_given_to_arrays_count_too():
    ds = gb.Dataset(FRAME.to_numpy(), Y, feature_name=["a", "b"])
    with pytest.raises(ValueError, match="'b' as column 0"):
        gb.train({}, ds, 2).predict(gb.Dataset(FRAME.to_numpy(), feature_name=["b", "a"]))


def test_renamed_and_unnamed_data_still_fits():
    ds = gb.Dataset(FRAME, Y)
    booster = gb.train({}, ds, 2)
    renamed = gb.Dataset(SWAPPED, reference=ds, feature_name=["x", "y"])
    for later in renamed, gb.Dataset(FRAME.to_numpy()), gb.Dataset(FRAME):
        assert ds.check_align(later)
        assert (booster.predict(later) == booster.predict(FRAME)).all()


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_values_for_each_feature_follow_their_labels(kind):
    ds = gb.Dataset(FRAME, max_bin_by_feature=kind({"rooms": 2, "stars": 9}))
    assert [mapper.n_bins for mapper in ds.bin_mappers] == [4, 2]
    info = gb.DMatrix(
        FRAME,
        feature_types=kind({"rooms": "c", "stars": "q"}),
        feature_weights=kind({"rooms": 5, "stars": 1}),
    ).info
    assert (info.feature_types, info.feature_weights.tolist()) == (("q", "c"), [1, 5])
    with pytest.raises(ValueError, match="'room', which is no feature; did you mean 'rooms'"):
        info.feature_weights = kind({"room": 5, "stars": 1})
    with pytest.raises(ValueError, match="one value for each of the 2"):
        info.feature_weights = kind({"stars": 1})


def test_a_labelled_mask_follows_its_labels_and_a_numbered_one_its_order():
    for mask in pd.Series({"rooms": True, "stars": False}), pd.Series([False, True]):
        ds = gb.Dataset(FRAME, categorical_feature=mask)
        assert [mapper.is_categorical for mapper in ds.bin_mappers] == [False, True]


def test_frames_among_batches_are_matched_though_an_array_came_first():
    rows = gb.DMatrix([FRAME.to_numpy(), FRAME, SWAPPED]).get_data().toarray()
    assert (rows == np.tile(FRAME, (3, 1))).all()


def test_rows_that_are_labelled_series_are_matched_by_name():
    booster = gb.train({}, gb.Dataset(FRAME, Y), 2)
    assert (booster.predict([row for _, row in SWAPPED.iterrows()]) == booster.predict(FRAME)).all()


def test_the_columns_of_a_label_cannot_move_between_batches():
    with pytest.raises(ValueError, match="in batch 1, label has 'rooms' as column 0"):
        gb.DMatrix([(FRAME, FRAME), (FRAME, SWAPPED)])
