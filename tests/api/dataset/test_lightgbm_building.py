"""Subsets, joins and descriptions, against the same calls of LightGBM."""

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.api.dataset.tables import bins_of, random_table
from tests.oracles.lightgbm_settings import both, random_setting


def their_dump(theirs, folder):
    theirs.construct()._dump_text(folder / "theirs.txt")
    lines = (folder / "theirs.txt").read_text().splitlines()[-theirs.num_data() :]
    return [line.split(", ")[:-1] for line in lines]


def their_bins(theirs, folder):
    return np.char.replace(their_dump(theirs, folder), "NA", "0").astype(int)


@pytest.mark.parametrize("seed", range(40))
def test_feature_infos_and_the_dump_equal_lightgbms(seed, tmp_path):
    X, options = random_setting(seed, tmp_path)
    ours, theirs = both(X, **options)
    ours.dump_text_file(tmp_path / "ours.csv")
    lines = (tmp_path / "ours.csv").read_text().splitlines()[1:]
    assert [line.split(",") for line in lines] == their_dump(theirs, tmp_path)
    text = lgb.Booster(theirs.params, theirs).model_to_string()
    assert f"\nfeature_infos={' '.join(ours.feature_infos)}\n" in text


def test_a_subset_equals_lightgbms(tmp_path):
    rng = np.random.default_rng(0)
    ours, theirs = both(random_table(rng), categorical_feature=[2])
    label, weight = rng.random((2, 350), np.float32)
    ours.info.label, ours.info.weight, ours.info.group_ptr = label, weight, [0, 100, 103, 350]
    theirs.set_label(label).set_weight(weight).set_group([100, 3, 247])
    rows = np.r_[3:99:2, 110:300:3]  # LightGBM sorts them
    ours, theirs = ours.subset(rows), theirs.construct().subset(rows.tolist()).construct()
    assert_array_equal(bins_of(ours), their_bins(theirs, tmp_path))
    for name, field in ("label", "label"), ("weight", "weight"), ("group_ptr", "group"):
        assert_array_equal(getattr(ours.info, name), theirs.get_field(field))


@pytest.mark.filterwarnings("ignore:.*(Cannot add|Resetting categorical)")
def test_a_join_equals_lightgbms(tmp_path):
    X = random_table(np.random.default_rng(0))
    (a, theirs), (b, more) = both(X[:, :4], categorical_feature=[2]), both(X[:, 4:], max_bin=9)
    theirs.construct().add_features_from(more.construct())
    assert_array_equal(bins_of(a.add_features_from(b)), their_bins(theirs, tmp_path))
