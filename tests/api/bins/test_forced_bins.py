import numpy as np
import pytest

import gbjit as gb
from gbjit.kernels.binning.bounds import ZERO

X = np.arange(1.0, 201).reshape(100, 2)


def bounds(**options):
    return gb.Dataset(X, feature_name=["a", "b"], **options).bin_mappers[1].upper_bounds.tolist()


def test_a_file_and_a_dict_by_number_or_name_agree(tmp_path):
    path = tmp_path / "forced.json"
    path.write_text('[{"feature": 1, "bin_upper_bound": [77.7, 3]}]')
    from_file = bounds(forcedbins_filename=path)
    assert {3, 77.7} <= set(from_file) - set(bounds())
    assert from_file == bounds(forced_bins={1: [77.7, 3]}) == bounds(forced_bins={"b": (77.7, 3)})


def test_repeats_and_zero_are_dropped_and_the_earliest_bounds_get_the_room():
    assert bounds(forced_bins={1: [9, 0, 9, 5, 9, 7]}, max_bin=4) == [ZERO, 5, 9, np.inf]
    assert bounds(forced_bins={1: [9, 5, 9, 7]}, max_bin=5) == [ZERO, 5, 7, 9, np.inf]


def test_the_empty_file_name_that_is_lightgbms_default_means_no_file():
    assert bounds(forcedbins_filename="") == bounds()


def test_forced_bounds_need_no_rows():
    ds = gb.Dataset(X[:0], forced_bins={1: [2, 1]})
    assert ds.bin_mappers[1].upper_bounds.tolist() == [1, 2, np.inf]


@pytest.mark.parametrize(
    "content",
    [b"", b"[{", b"\xff\xfe\xfd", b"{}", b'""', b"3", b"[3]", b'[{"feature": 0}]', b"[" * 10**5],
    ids=lambda content: repr(content[:20]),
)
def test_a_malformed_file_is_named(tmp_path, content):
    path = tmp_path / "forced.json"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"forced\.json must be a JSON list"):
        bounds(forcedbins_filename=path)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.json"):
        bounds(forcedbins_filename=tmp_path / "absent.json")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"forced_bins": {2: [1]}}, IndexError, "feature 2"),
        ({"forced_bins": {-1: [1]}}, IndexError, "feature -1"),
        ({"forced_bins": {"c": [1]}}, ValueError, "no feature is named 'c'"),
        ({"forced_bins": {0: [np.nan]}}, ValueError, "feature 0 must be a finite sequence"),
        ({"forced_bins": {0: 1.5}}, ValueError, "feature 0 must be a finite sequence"),
        ({"forced_bins": {0: ["1"]}}, TypeError, "feature 0 must hold real numbers"),
        ({"forced_bins": [[1], [2]]}, TypeError, "must be a dict"),
        ({"forced_bins": {}, "forcedbins_filename": "a"}, TypeError, "not both"),
    ],
)
def test_bad_forced_bounds_are_named(options, error, message):
    with pytest.raises(error, match=message):
        bounds(**options)
