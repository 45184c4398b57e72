"""Saving, loading and pickling. The files of version 1 must stay readable: never remake them."""

import copy
import errno
import json
import os
import pickle
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gbjit as gb
from gbjit.api.common.files import replacing
from tests.api.boosting.problems import OBJECTIVES, params_for, small_set

DATA = Path(__file__).parents[2] / "data"
V1 = DATA / "models" / "v1" / "booster.json"
CUSTOMERS = pd.DataFrame(
    {
        "price": [1, 5, np.nan, 2],
        "city": ["Bern", "Köln", "Oslo", "Rome"],
        "shelf": [10, 20, 20, 10],
        "size": ["S", "L", "S", None],
    }
)
RAW_SCORES = [-3.7526038719183643, 2.5707180253544237, 3.1553206640432667, -3.7526038719183643]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture(params=["file", "pickle", "deepcopy"])
def copied(request, path):
    def through_a_file(booster):
        booster.save(str(path))
        return gb.Booster.load(path)

    ways = {"file": through_a_file, "pickle": lambda b: pickle.loads(pickle.dumps(b))}
    return ways.get(request.param, copy.deepcopy)


def everything(booster, X):
    arrays = [booster.predict(X), booster.predict(X, pred_leaf=True)]
    arrays += [booster.feature_importance("gain"), np.asarray(booster.base_score)]
    arrays += [tree.leaf_values for tree in booster.trees]
    arrays += [tree.leaf_stats for tree in booster.trees if tree.leaf_stats is not None]
    text = [repr(booster), *map(str, booster.trees)]
    return [(a.shape, a.tobytes()) for a in arrays], text, booster.best_iteration


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_round_trip_keeps_every_bit(copied, objective):
    fields = small_set(objective)
    fields["X"][:90, :4] = [np.nan, np.inf, -np.inf, 0]
    ds = gb.Dataset(**fields, categorical_feature=[4])
    valid = gb.Dataset(**small_set(objective, 1), reference=ds)
    params = params_for(objective) | {"early_stopping_round": 2, "min_data_per_group": 5}
    booster = gb.train(params, ds, 4, valid_sets=valid)
    other = copied(booster)
    assert other.evals_result == booster.evals_result
    for X in fields["X"], ds:
        assert everything(other, X) == everything(booster, X)


@pytest.mark.parametrize(
    "levels",
    [
        ["a\nb", "", '"\\', "NaN", "😀"],
        [2**62 + 1, 2**62, -1],
        [0.1, np.inf, 1e-320],
        [True, False],
    ],
)
def test_odd_names_and_categories_survive(copied, levels):
    column = pd.Categorical(levels * 50)
    names = ["distance, km", "[a].[b]", "größe", "", " \t\n\0"]
    frame = pd.DataFrame(dict.fromkeys(names, column))
    booster = gb.train({"max_cat_to_onehot": 9}, gb.Dataset(frame, column.codes), 2)
    assert len(set(booster.predict(frame))) > 1
    assert everything(copied(booster), frame[names[::-1]]) == everything(booster, frame)


def test_boosters_made_by_hand_survive(copied, table):
    X, booster = table[0], gb.Booster(base_score=[0.1, -0.0], link="exp", link_scale=0.3)
    assert everything(copied(booster), X) == everything(booster, X)
    for max_bin, output in (5, 1), (9, None), (5, 0):
        tree = gb.Tree(gb.Dataset(X, max_bin=max_bin))
        tree.split(0, gb.Split(1, 2))
        tree.leaf_values = np.eye(2) / 3 if output is None else [5e-324, -0.0]
        booster.append(tree, output=output)
    assert everything(copied(booster), X) == everything(booster, X)


def test_other_categories_can_be_pickled_but_not_saved(path):
    frame = pd.DataFrame({"id": pd.Categorical([uuid.UUID(int=1), uuid.UUID(int=2)] * 50)})
    booster = gb.train({}, gb.Dataset(frame, [0, 1] * 50), 1)
    with pytest.raises(TypeError, match=r"feature 'id' has categories such as.*pickle"):
        booster.save(path)
    assert not list(path.parent.iterdir())
    assert everything(pickle.loads(pickle.dumps(booster)), frame) == everything(booster, frame)


def test_the_files_of_version_1_open():
    pickled = pickle.loads((DATA / "pickles" / "v1" / "booster.pkl").read_bytes())
    for booster in gb.Booster.load(V1), pickled:
        assert booster.predict(CUSTOMERS, raw_score=True).tolist() == RAW_SCORES
        assert booster.predict(CUSTOMERS) == pytest.approx(1 / (1 + np.exp(RAW_SCORES) ** -0.5))
        assert (booster.best_iteration, list(booster.evals_result)) == (2, ["valid_0"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_rewrote_opens(path, encoding):
    text = json.dumps(json.loads(V1.read_bytes()), indent=2, sort_keys=True, ensure_ascii=False)
    path.write_text(text, encoding, newline="\r\n")
    assert gb.Booster.load(path).predict(CUSTOMERS, raw_score=True).tolist() == RAW_SCORES


@pytest.mark.parametrize(
    ("version", "message"),
    [(99, "has format 99.*upgrade gbjit"), *((v, "corrupt") for v in (0, None, "1", True))],
)
def test_another_version_is_refused(path, version, message):
    path.write_text(json.dumps(json.loads(V1.read_bytes()) | {"version": version}))
    with pytest.raises(ValueError, match=message):
        gb.Booster.load(path)


def test_a_newer_pickle_is_refused():
    with pytest.raises(ValueError, match="upgrade gbjit"):
        gb.Booster().__setstate__(gb.Booster().__getstate__() | {"version": 99})


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "disk full"), OSError("disk full"), KeyboardInterrupt("full")]
)
def test_a_failed_write_leaves_the_earlier_file_and_no_other(path, monkeypatch, step, error):
    def fail(*_):
        raise error

    path.write_text("earlier")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(error), match="full"):
        gb.Booster().save(path)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "earlier")


def test_a_path_that_cannot_be_written_is_named(path):
    path.write_text("a file")
    for bad in path / "model.json", path.parent / "absent" / "model.json":
        with pytest.raises(OSError) as caught:
            gb.Booster().save(bad)
        assert caught.value.filename == str(bad)
    with pytest.raises(ValueError, match="a folder"):
        gb.Booster().save(path.parent)


def test_a_link_stays_a_link_and_a_private_file_is_private_throughout(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    with replacing(link) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
        file.write(b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
