"""The tables behind the files that XGBoost's releases wrote."""

from pathlib import Path

import numpy as np

import gbjit as gb

FOLDER = Path(__file__).parents[3] / "data" / "xgboost"
OLD_RELEASES = "1.6.2", "1.7.6", "2.0.3", "2.1.4", "3.0.5"
NEW_RELEASES = "3.1.3", "3.2.0", "3.3.0", "3.4.1"
FRAME_LEVELS = {1: ("red", "green", "blue"), 2: (10, 20, 30)}
_ = np.nan

CASES = {
    "rank": {
        "X": [[1.5, 0, _, 0], [_, -2, _, 2], [0.25, 7, _, 1], [_] * 4, [-3, 4, _, 2], [8, _, _, _]],
        "label": [0, 1, 2, 0, 1, 3],
        "group": [4, 2],
        "group_weight": [0.5, 2],
        "base_margin": [0.5, -0.5, 0.25, -0.25, 0, 1],
        "label_lower_bound": [0, 1, 2, 0, 1, 3],
        "label_upper_bound": [1, 2, np.inf, 1, 2, 4],
        "feature_names": ["a", "b", "empty", "cat"],
        "feature_types": ["float", "int", "q", "c"],
        "feature_weights": [1, 2, 0.5, 4],
    },
    "multi": {
        "X": [[1, 2], [3, 4], [5, 6]],
        "label": [[0, 1], [2, 3], [4, 5]],
        "weight": [1, 0.5, 2],
        "base_margin": [[0.5, 1], [1.5, 2], [2.5, 3]],
    },
    "frame": {
        "X": [[0.5, 0, 2], [_, 2, 0], [2, _, 0], [3, 1, 1]],
        "label": [1, 0, 0, 1],
        "feature_names": ["x", "colour", "size"],
        "feature_types": ["float", "c", "c"],
    },
    "bare": {"X": [[1, _, _], [_, _, _]]},
}


def path_of(case, release):
    return FOLDER / f"{case}-{release}.dmatrix"


def expected(case, release):
    dm = gb.DMatrix(**CASES[case])
    dm._levels = FRAME_LEVELS if case == "frame" and release in NEW_RELEASES else {}
    return dm
