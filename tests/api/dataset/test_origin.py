"""What a dataset remembers of its file: the label's column, and the words for positions.

The files data/datasets/v2/origin.gbjit, data/pickles/v3/{meta_info,booster}.pkl and
data/models/v3/booster.json come from `ranked`, and must never be rewritten.
"""

import pickle
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gbjit as gb

DATA = Path(__file__).parents[2] / "data"
X = np.column_stack([np.arange(60) % 7, np.arange(60) // 4, np.arange(60) % 2]).astype(float)
Y = X[:, 0] + X[:, 1]
WORDS = ["top", "side", "top", "foot"] * 15


def written(folder, place, words=None):
    path = folder / "rows.csv"
    np.savetxt(path, np.insert(X, place, Y, axis=1), "%g", ",")
    if words:
        Path(f"{path}.position").write_text("\n".join(words))
    return path


def words_of(info):
    return [info.position_ids[number] for number in info.position]


def place_in(model):
    return model.dump_model()["label_index"]


@pytest.fixture
def ranked(tmp_path):
    return gb.Dataset(written(tmp_path, 2, WORDS), label_column=2)


@pytest.mark.parametrize("place", [0, 1, 3])
def test_lightgbm_predicts_the_training_file(tmp_path, place):
    path = written(tmp_path, place)
    ds = gb.Dataset(path, label_column=place)
    assert ds.info.label_idx == place
    booster = gb.train({"min_data_in_leaf": 5}, ds, 3)
    booster.save(tmp_path / "model.json")
    for own in (
        booster,
        gb.Booster.load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(booster)),
    ):
        assert_allclose(own.to_lightgbm().predict(path), booster.predict(X))


def test_lightgbms_binary_file_carries_the_labels_column_both_ways(tmp_path):
    path, quiet = written(tmp_path, 3), {"verbose": -1}
    lgb.Dataset(path, params=quiet | {"label_column": 3}).save_binary(tmp_path / "theirs.bin")
    assert gb.Dataset(tmp_path / "theirs.bin").info.label_idx == 3
    gb.Dataset(path, label_column=3).save_binary(tmp_path / "ours.bin")
    assert place_in(lgb.train(quiet, lgb.Dataset(tmp_path / "ours.bin"), 1)) == 3


def test_the_labels_column_in_other_sources(tmp_path):
    pd.DataFrame({"a": X[:, 0], "w": 1.0, "y": Y}).to_parquet(path := tmp_path / "a.parquet")
    assert gb.Dataset(path, label_column="y", weight_column="w").info.label_idx == 2
    assert gb.Dataset(path, label_column=None).info.label_idx == 0
    assert gb.DMatrix(path, label_column="y").info.label_idx == 0
    assert gb.Dataset(X, Y).info.label_idx == 0


def test_copies_and_parts_keep_both(ranked, tmp_path):
    ranked.save(tmp_path / "saved")
    copies = gb.Dataset(tmp_path / "saved"), pickle.loads(pickle.dumps(ranked))
    for ds in ranked, *copies, ranked.add_features_from(gb.Dataset(X)):
        assert (ds.info.position_ids, ds.info.label_idx) == (("top", "side", "foot"), 2)
        assert words_of(ds.info) == WORDS
    part = ranked.subset([3, 1]).info
    assert (words_of(part), part.label_idx) == (["foot", "side"], 2)


def test_words_follow_the_positions_that_a_join_takes(ranked):
    assert words_of(gb.Dataset(X).add_features_from(ranked).info) == WORDS
    assert gb.Dataset(X, position=X[:, 2]).add_features_from(ranked).info.position_ids is None


def test_extend_matches_positions_by_word(ranked, tmp_path):
    words = ["foot", "pop-up"] * 30
    later = gb.Dataset(written(tmp_path, 0, words)).info
    both = ranked.info.extend(later)
    assert (words_of(both), both.label_idx) == (WORDS + words, 0)
    assert both.position.dtype == np.int32 and not both.position.flags.writeable
    assert later.extend(later).position_ids == ("foot", "pop-up")
    assert ranked.info.extend(ranked.info).label_idx == 2
    later.position = np.arange(60)
    assert ranked.info.extend(later).position_ids is None


def test_new_positions_unset_the_words(ranked, tmp_path):
    ranked.save(tmp_path / "saved")
    assert gb.Dataset(tmp_path / "saved", position=np.arange(60)).info.position_ids is None
    ranked.info.position = None
    assert ranked.info.position_ids is None


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"position_ids": ["a", "b"]}, ValueError, "below 2, but row 3 is 2"),
        ({"position_ids": ["a"], "position": [-1] * 60}, ValueError, "row 0 is -1"),
        ({"position_ids": ["a", "b", "a"]}, ValueError, "must be unique"),
        ({"position_ids": "abc"}, TypeError, "sequence of strings"),
        ({"label_idx": 4}, ValueError, "label_idx"),
        ({"label_idx": "y"}, TypeError, "label_idx"),
    ],
)
def test_a_refused_value_changes_nothing(ranked, fields, error, message):
    with pytest.raises(error, match=message):
        ranked.info.set_info(**fields)
    assert (words_of(ranked.info), ranked.info.label_idx) == (WORDS, 2)


def test_words_need_positions():
    with pytest.raises(ValueError, match="give position too"):
        gb.MetaInfo(2, 1).position_ids = ["a"]


def test_the_first_files_with_these_fields_open():
    def unpickled(name):
        return pickle.loads((DATA / "pickles" / "v3" / f"{name}.pkl").read_bytes())

    for info in gb.Dataset(DATA / "datasets" / "v2" / "origin.gbjit").info, unpickled("meta_info"):
        assert (words_of(info), info.label_idx) == (WORDS, 2)
    for booster in gb.Booster.load(DATA / "models" / "v3" / "booster.json"), unpickled("booster"):
        assert place_in(booster.to_lightgbm()) == 2


def test_the_first_files_with_these_fields_find_the_label_of_a_later_file(tmp_path):
    path = written(tmp_path, 2)
    stored = gb.Dataset(DATA / "datasets" / "v2" / "origin.gbjit")
    assert gb.Dataset(path, reference=stored).info.label.tolist() == Y.tolist()
    booster = gb.Booster.load(DATA / "models" / "v3" / "booster.json")
    assert booster.predict(path).tolist() == booster.predict(X).tolist()


def test_batches_number_their_positions_alike():
    words = ["a", "b"], ["b", "a"]
    parts = [{"data": np.eye(2), "position": [0, 1], "position_ids": own} for own in words]
    info = gb.Dataset(parts).info
    assert [info.position_ids[i] for i in info.position] == ["a", "b", "b", "a"]
